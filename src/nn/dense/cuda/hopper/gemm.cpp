#include "nn/dense/cuda/hopper/gemm.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/cuda/launch.h"
#include "core/partition.h"
#include "nn/common/cuda/tensor_map.h"
#include "nn/dense/cuda/hopper/gemm_kernel.h"

namespace griffin::nn::hopper {
namespace {

/// One launch's part of a pass.
struct LaunchPart {
  ClusterShape cluster;
  core::Range blocks;
};

GemmArguments arguments_for(const Gemm& gemm, const Pass& pass, int first_column,
                            const LaunchPart& launched) {
  const GemmShape shape = gemm.shape();
  const bool is_gated = gemm.epilogue == Epilogue::swiglu;
  const Tile& tile = pass.tile;
  const bool n_major = gemm.weight.layout == WeightLayout::in_out;
  const int weight_box_rows =
      n_major ? kTileK / launched.cluster.m : tile.n / std::max(launched.cluster.m, 2);
  const Read read = streams_weights(shape) ? Read::exact : Read::ahead;
  const auto weight_maps = [&](const Weight& weight) {
    return make_operand_maps(gemm.operation, weight.matrix, n_major ? 0 : first_column,
                             weight_box_rows, read);
  };
  const OperandMaps weight = weight_maps(gemm.weight);
  return {
      .input = make_operand_maps(gemm.operation, gemm.input, 0, tile.m / launched.cluster.n, read),
      .first_half = is_gated ? weight_maps(gemm.gate) : weight,
      .second_half = weight,
      .out = make_tensor_map(gemm.operation, gemm.out.as_const(), kSlabRows,
                             slab_columns(tile, is_gated), read),
      .bias = gemm.bias,
      .residual = gemm.residual,
      .order = pass.order,
      .cluster_shape = pass.cluster_shape,
      .multicast = launched.cluster,
      .first_block = static_cast<int>(launched.blocks.begin),
      .blocks = pass.blocks,
      .splits = pass.splits,
      .stages = pass.stages,
      .first_column = first_column,
      .rows = static_cast<int>(shape.m),
      .columns = static_cast<int>(shape.n),
      .k_tiles = static_cast<int>(core::ceil_div(shape.k, kTileK)),
      .n_major = n_major,
      .streams_input = streams_input(shape),
      .streams_weights = streams_weights(shape),
      .has_later_launch = launched.blocks.end < pass.blocks ||
                          first_column + columns_of(pass, shape.epilogue) < shape.n,
      .joins_earlier_launch = first_column > 0 || launched.blocks.begin > 0,
      .epilogue = shape.epilogue};
}

void launch(const Gemm& gemm, const Pass& pass, int first_column, const LaunchPart& launched,
            StreamView stream) {
  if (launched.blocks.size() == 0) return;
  const Tile& tile = pass.tile;
  const GemmKernel kernel = find_gemm_kernel(gemm.operation, gemm.out.dtype, gemm.epilogue, tile);
  const std::string name = fmt::format("hopper_gemm<{}, {}, {}x{}>", to_string(gemm.out.dtype),
                                       name_of(gemm.epilogue), tile.m, tile.n);
  core::cuda::launch({.operation = gemm.operation,
                      .kernel = name,
                      .grid = static_cast<unsigned>(launched.blocks.size()),
                      .block = static_cast<unsigned>(thread_count(tile)),
                      .shared_bytes = kernel.shared_bytes,
                      .stream = stream,
                      .cluster = static_cast<unsigned>(launched.cluster.size() * pass.splits),
                      .pdl = true,
                      .runs_beside_next = launched.blocks.end < pass.blocks},
                     kernel.function, arguments_for(gemm, pass, first_column, launched));
}

}  // namespace

void run_gemm(const Gemm& gemm, const Plan& plan, StreamView stream, int most_large_clusters) {
  int as_planned = plan.blocks;
  if (plan.cluster_shape.size() == kLargestCluster) {
    as_planned = kLargestCluster *
                 std::min({plan.blocks / kLargestCluster,
                           capacity_of(gemm.operation, gemm.device).clusters[kLargestCluster],
                           most_large_clusters});
  }
  launch(gemm, plan, 0, {plan.cluster_shape, {0, as_planned}}, stream);
  launch(gemm, plan, 0, {ClusterShape{2, 1}, {as_planned, plan.blocks}}, stream);
  if (plan.rest) {
    const auto done = static_cast<int>(columns_of(plan, gemm.epilogue));
    launch(gemm, *plan.rest, done, {plan.rest->cluster_shape, {0, plan.rest->blocks}}, stream);
  }
}

void run_choice(const Gemm& gemm, const Choice& choice, int processors, StreamView stream) {
  if (const auto* plan = std::get_if<Plan>(&choice)) return run_gemm(gemm, *plan, stream);
  if (const auto* plan = std::get_if<FittedPlan>(&choice)) return run_gemm(gemm, *plan, stream);
  run_gemv(gemm, processors, stream);
}

}  // namespace griffin::nn::hopper
