#include "nn/cuda/hopper/gemm.h"

#include <fmt/core.h>

#include "core/cuda/launch.h"
#include "core/partition.h"
#include "nn/cuda/hopper/gemm_kernel.h"
#include "nn/cuda/hopper/tensor_map.h"

namespace griffin::nn::hopper {
namespace {

void run_pass(const Gemm& gemm, const Pass& pass, int first_column, StreamView stream) {
  const GemmShape shape = gemm.shape();
  const Weight& first_half = gemm.epilogue == Epilogue::swiglu ? gemm.gate : gemm.weight;
  const Tile& tile = pass.tile;
  const bool by_depth = gemm.weight.layout == WeightLayout::in_out;
  const int weight_box_rows = by_depth ? kTileDepth / pass.cluster : tile.width / 2;
  const Read read = streams_weights(shape) ? Read::exact : Read::ahead;
  const auto map_of = [&](const ConstMatrix& matrix, int box_rows, int box_columns = kTileDepth) {
    return make_tensor_map(gemm.operation, matrix, box_rows, box_columns, read);
  };
  const GemmArguments arguments{
      .input = map_of(gemm.input, tile.rows),
      .first_half = map_of(first_half.matrix, weight_box_rows),
      .second_half = map_of(gemm.weight.matrix, weight_box_rows),
      .out = map_of(gemm.out.as_const(), kSlabRows,
                    slab_columns(tile, shape.epilogue == Epilogue::swiglu)),
      .bias = gemm.bias,
      .residual = gemm.residual,
      .order = pass.order,
      .cluster = pass.cluster,
      .splits = pass.splits,
      .stages = pass.stages,
      .first_column = first_column,
      .columns = static_cast<int>(shape.columns),
      .depth_steps = static_cast<int>(core::ceil_div(shape.depth, kTileDepth)),
      .by_depth = by_depth,
      .streams_input = streams_input(shape),
      .streams_weights = streams_weights(shape),
      .has_second_pass =
          first_column + std::int64_t{pass.order.columns} * columns_of(tile, shape.epilogue) <
          shape.columns,
      // Those two are read through L1, which only the wait brings up to date.
      .joins_first_pass = first_column > 0 && gemm.bias == nullptr && gemm.residual.data == nullptr,
      .epilogue = shape.epilogue};
  const GemmKernel kernel = find_gemm_kernel(shape.dtype, shape.epilogue, tile);
  const std::string name = fmt::format("hopper_gemm<{}, {}, {}x{}>", to_string(shape.dtype),
                                       name_of(shape.epilogue), tile.rows, tile.width);
  core::cuda::launch({.operation = gemm.operation,
                      .kernel = name,
                      .grid = pass.blocks,
                      .block = static_cast<unsigned>(thread_count(tile)),
                      .shared_bytes = kernel.shared_bytes,
                      .stream = stream,
                      .cluster = static_cast<unsigned>(pass.cluster * pass.splits),
                      .overlap_previous = true},
                     kernel.function, arguments);
}

}  // namespace

bool is_loaded(std::string_view operation) {
  const GemmKernel kernel = find_gemm_kernel(DType::bfloat16, Epilogue::none, kTiles[0]);
  cudaFuncAttributes compiled{};
  GRIFFIN_CUDA_CHECK(
      operation, cudaFuncGetAttributes(&compiled, reinterpret_cast<const void*>(kernel.function)));
  // This is the architecture that the source was compiled for; binaryVersion is the device's.
  return compiled.ptxVersion == 90;
}

void run_gemm(const Gemm& gemm, const Plan& plan, StreamView stream) {
  run_pass(gemm, plan, 0, stream);
  if (plan.rest) {
    run_pass(gemm, *plan.rest, plan.order.columns * columns_of(plan.tile, gemm.epilogue), stream);
  }
}

}  // namespace griffin::nn::hopper
