#include "nn/dense/cuda/hopper/gemm.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "core/cuda/launch.h"
#include "core/partition.h"
#include "nn/common/cuda/tensor_map.h"
#include "nn/dense/cuda/hopper/gemm_kernel.h"

namespace griffin::nn::hopper {
namespace {

/// Those of a pass's blocks that one launch has.
struct Crew {
  Stack cluster;
  core::Range blocks;
};

GemmArguments arguments_for(const Gemm& gemm, const Pass& pass, int first_column,
                            const Crew& crew) {
  const GemmShape shape = gemm.shape();
  const Weight& first_half = gemm.epilogue == Epilogue::swiglu ? gemm.gate : gemm.weight;
  const Tile& tile = pass.tile;
  const bool by_depth = gemm.weight.layout == WeightLayout::in_out;
  const int weight_box_rows =
      by_depth ? kTileDepth / crew.cluster.rows : tile.width / std::max(crew.cluster.rows, 2);
  const Read read = streams_weights(shape) ? Read::exact : Read::ahead;
  const auto map_of = [&](const ConstMatrix& matrix, int box_rows, int box_columns = kTileDepth) {
    return make_tensor_map(gemm.operation, matrix, box_rows, box_columns, read);
  };
  return {.input = map_of(gemm.input, tile.rows / crew.cluster.columns),
          .first_half = map_of(first_half.matrix, weight_box_rows),
          .second_half = map_of(gemm.weight.matrix, weight_box_rows),
          .out = map_of(gemm.out.as_const(), kSlabRows,
                        slab_columns(tile, shape.epilogue == Epilogue::swiglu)),
          .bias = gemm.bias,
          .residual = gemm.residual,
          .order = pass.order,
          .stack = pass.stack,
          .cluster = crew.cluster,
          .first_block = static_cast<int>(crew.blocks.begin),
          .blocks = pass.blocks,
          .splits = pass.splits,
          .stages = pass.stages,
          .first_column = first_column,
          .columns = static_cast<int>(shape.columns),
          .depth_steps = static_cast<int>(core::ceil_div(shape.depth, kTileDepth)),
          .by_depth = by_depth,
          .streams_input = streams_input(shape),
          .streams_weights = streams_weights(shape),
          .has_later_launch = crew.blocks.end < pass.blocks ||
                              first_column + columns_of(pass, shape.epilogue) < shape.columns,
          .joins_earlier_launch = first_column > 0 || crew.blocks.begin > 0,
          .epilogue = shape.epilogue};
}

void launch(const Gemm& gemm, const Pass& pass, int first_column, const Crew& crew,
            StreamView stream) {
  if (crew.blocks.size() == 0) return;
  const Tile& tile = pass.tile;
  const GemmKernel kernel = find_gemm_kernel(gemm.out.dtype, gemm.epilogue, tile);
  const std::string name = fmt::format("hopper_gemm<{}, {}, {}x{}>", to_string(gemm.out.dtype),
                                       name_of(gemm.epilogue), tile.rows, tile.width);
  core::cuda::launch({.operation = gemm.operation,
                      .kernel = name,
                      .grid = static_cast<unsigned>(crew.blocks.size()),
                      .block = static_cast<unsigned>(thread_count(tile)),
                      .shared_bytes = kernel.shared_bytes,
                      .stream = stream,
                      .cluster = static_cast<unsigned>(crew.cluster.size() * pass.splits),
                      .overlap_previous = true,
                      .runs_beside_next = crew.blocks.end < pass.blocks},
                     kernel.function, arguments_for(gemm, pass, first_column, crew));
}

/// A cluster lies within one group of multiprocessors, and the groups' sizes vary by card. Every
/// tile fills a multiprocessor, so one stands for all.
int resident_quads(const Gemm& gemm) {
  static std::mutex mutex;
  static std::map<int, int> of_device;
  const std::scoped_lock lock(mutex);
  int& quads = of_device[gemm.device.index()];
  if (quads == 0) {
    const GemmKernel kernel = find_gemm_kernel(DType::bfloat16, Epilogue::none, kTiles[0]);
    quads = core::cuda::resident_clusters({.operation = gemm.operation,
                                           .kernel = "hopper_gemm",
                                           .grid = kQuad,
                                           .block = static_cast<unsigned>(thread_count(kTiles[0])),
                                           .shared_bytes = kernel.shared_bytes,
                                           .cluster = kQuad},
                                          reinterpret_cast<const void*>(kernel.function));
  }
  return quads;
}

}  // namespace

void run_gemm(const Gemm& gemm, const Plan& plan, StreamView stream, int most_quads) {
  int in_stacks = plan.blocks;
  if (plan.stack.size() == kQuad) {
    in_stacks = kQuad * std::min({plan.blocks / kQuad, resident_quads(gemm), most_quads});
  }
  launch(gemm, plan, 0, {plan.stack, {0, in_stacks}}, stream);
  launch(gemm, plan, 0, {Stack{2, 1}, {in_stacks, plan.blocks}}, stream);
  if (plan.rest) {
    const auto done = static_cast<int>(columns_of(plan, gemm.epilogue));
    launch(gemm, *plan.rest, done, {plan.rest->stack, {0, plan.rest->blocks}}, stream);
  }
}

}  // namespace griffin::nn::hopper
