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

/// Three stages of nibbles or two of bytes, with a long input. More is slower.
constexpr std::int64_t kMatvecSharedBytes = 150 << 10;

/// Whether any of the kernels takes it.
bool has_kernel(const GemmShape& shape) {
  return core::kHalfTypes.contains(shape.dtype) && shape.k > 0 &&
         shape.k % (kVectorBytes / 2) == 0 && hopper::can_address(shape);
}

/// At most `wanted`, with room for a kernel's static part.
std::int64_t shared_bytes_on(const core::GpuInfo& gpu, std::int64_t wanted) {
  return std::min(wanted, gpu.shared_memory_per_block - 2048);
}

void run_gemvs(const Gemm& gemm, const tiled::Layout& layout, StreamView stream) {
  const core::GpuInfo& gpu = core::require_gpu(gemm.operation, gemm.device);
  for (std::int64_t first = 0; first < gemm.out.rows; first += tiled::kGemvTokens) {
    const core::Range rows{first, std::min(first + tiled::kGemvTokens, gemm.out.rows)};
    Gemm part = gemm;
    part.input = gemm.input.part(rows, {0, gemm.input.columns});
    part.out = gemm.out.part(rows, {0, gemm.out.columns});
    if (gemm.residual.data != nullptr)
      part.residual = gemm.residual.part(rows, {0, gemm.out.columns});
    tiled::GemvPlan plan = tiled::plan_gemv(part.shape(), layout, gpu.processors,
                                            shared_bytes_on(gpu, gpu.shared_memory_per_block));
    plan.is_bulk = hopper::is_enabled(gemm.operation);
    tiled::run_gemv(part, layout, plan, stream);
  }
}

}  // namespace

bool takes_fusions(const GemmShape& shape, const Quantization& format, const Fusions& fusions) {
  return has_kernel(shape) &&
         tiled::suits_matvec(shape, {format, shape.n, shape.k}, fusions.heads.head_dim);
}

bool multiply(const quantized::Product& product, StreamView stream) {
  const Gemm& gemm = product.gemm;
  const GemmShape shape = gemm.shape();
  if (!has_kernel(shape)) return false;
  const core::cuda::DeviceScope scope(gemm.operation, gemm.device);
  const tiled::Layout layout(product.format, shape.n, shape.k);
  if (const int head_dim = product.fusions.heads.head_dim;
      tiled::suits_matvec(shape, layout, head_dim)) {
    const core::GpuInfo& gpu = core::require_gpu(gemm.operation, gemm.device);
    const tiled::MatvecPlan plan = tiled::plan_matvec(shape, layout, head_dim, gpu.processors,
                                                      shared_bytes_on(gpu, kMatvecSharedBytes));
    tiled::run_matvec(gemm, product.fusions, layout, plan, stream);
    return true;
  }
  if (shape.m > tiled::kGemvTokens && hopper::can_serve(shape) &&
      hopper::is_enabled(gemm.operation)) {
    const bool is_fp8 = product.format.fp8_activations;
    const hopper::Capacity& capacity = hopper::capacity_of(gemm.operation, gemm.device);
    tiled::run_gemm(product, layout, tiled::plan_gemm(shape, layout, is_fp8, capacity), stream);
    return true;
  }
  if (shape.m > kMostGemvTokens) return false;
  run_gemvs(gemm, layout, stream);
  return true;
}

}  // namespace griffin::nn::cuda
