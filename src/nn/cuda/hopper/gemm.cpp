#include "nn/cuda/hopper/gemm.h"

#include <fmt/core.h>

#include "core/cuda/launch.h"
#include "core/partition.h"
#include "nn/cuda/hopper/gemm_kernel.h"
#include "nn/cuda/hopper/tensor_map.h"

namespace griffin::nn::hopper {

bool is_loaded(std::string_view operation) {
  const GemmKernel kernel = find_gemm_kernel(DType::bfloat16, Epilogue::none, kWideTile);
  cudaFuncAttributes compiled{};
  GRIFFIN_CUDA_CHECK(
      operation, cudaFuncGetAttributes(&compiled, reinterpret_cast<const void*>(kernel.function)));
  // This is the architecture that the source was compiled for; binaryVersion is the device's.
  return compiled.ptxVersion == 90;
}

void run_gemm(const Gemm& gemm, const Plan& plan, StreamView stream) {
  const GemmShape shape = gemm.shape();
  const Weight& first_half = gemm.epilogue == Epilogue::swiglu ? gemm.gate : gemm.weight;
  const GemmArguments arguments{
      .input = make_tensor_map(gemm.operation, gemm.input, kTileRows),
      .first_half = make_tensor_map(gemm.operation, first_half.matrix, plan.tile_width / 2),
      .second_half = make_tensor_map(gemm.operation, gemm.weight.matrix, plan.tile_width / 2),
      .out = make_tensor_map(gemm.operation, gemm.out.as_const(), kSlabRows),
      .order = plan.order,
      .cluster = plan.cluster,
      .depth_steps = static_cast<int>(core::ceil_div(shape.depth, kTileDepth))};
  const GemmKernel kernel = find_gemm_kernel(shape.dtype, shape.epilogue, plan.tile_width);
  const std::string name = fmt::format("hopper_gemm<{}, {}, {}x{}>", to_string(shape.dtype),
                                       name_of(shape.epilogue), kTileRows, plan.tile_width);
  core::cuda::launch({.operation = gemm.operation,
                      .kernel = name,
                      .grid = plan.blocks,
                      .block = kGemmThreads,
                      .shared_bytes = kernel.shared_bytes,
                      .stream = stream,
                      .cluster = static_cast<unsigned>(plan.cluster),
                      .overlap_previous = true},
                     kernel.function, arguments);
}

}  // namespace griffin::nn::hopper
