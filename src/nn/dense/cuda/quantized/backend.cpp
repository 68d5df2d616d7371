#include "core/cuda/runtime.h"
#include "core/dtype.h"
#include "core/gpu.h"
#include "nn/common/cuda/hopper_code.h"
#include "nn/dense/cuda/hopper/gemm.h"
#include "nn/dense/cuda/quantized/kernels.h"

namespace griffin::nn::cuda {
namespace {

/// Beyond this, reading the weights for every 16 tokens takes longer than expanding them once.
constexpr std::int64_t kMostGemvTokens = 4 * tiled::kGemvTokens;

void run_gemvs(const Gemm& gemm, const tiled::Layout& layout, StreamView stream) {
  const core::GpuInfo& gpu = core::require_gpu(gemm.operation, gemm.device);
  for (std::int64_t first = 0; first < gemm.out.rows; first += tiled::kGemvTokens) {
    const core::Range rows{first, std::min(first + tiled::kGemvTokens, gemm.out.rows)};
    Gemm part = gemm;
    part.input = gemm.input.part(rows, {0, gemm.input.columns});
    part.out = gemm.out.part(rows, {0, gemm.out.columns});
    if (gemm.residual.data != nullptr)
      part.residual = gemm.residual.part(rows, {0, gemm.out.columns});
    const tiled::GemvPlan plan =
        tiled::plan_gemv(part.shape(), layout, gpu.processors, gpu.shared_memory_per_block - 2048);
    tiled::run_gemv(part, layout, plan, stream);
  }
}

}  // namespace

bool multiply(const quantized::Product& product, StreamView stream) {
  const Gemm& gemm = product.gemm;
  const GemmShape shape = gemm.shape();
  if (!core::kHalfTypes.contains(shape.dtype) || shape.k % (kVectorBytes / 2) != 0 ||
      !hopper::can_address(shape)) {
    return false;
  }
  const core::cuda::DeviceScope scope(gemm.operation, gemm.device);
  const tiled::Layout layout(product.format, shape.n, shape.k);
  if (shape.m > tiled::kGemvTokens && hopper::can_serve(shape) &&
      hopper::is_enabled(gemm.operation)) {
    const bool is_fp8 = product.format.fp8_activations && shape.m > tiled::kMostTokensUnrounded;
    const hopper::Capacity& capacity = hopper::capacity_of(gemm.operation, gemm.device);
    tiled::run_gemm(product, layout, tiled::plan_gemm(shape, layout, is_fp8, capacity), stream);
    return true;
  }
  if (shape.m > kMostGemvTokens) return false;
  run_gemvs(gemm, layout, stream);
  return true;
}

}  // namespace griffin::nn::cuda
