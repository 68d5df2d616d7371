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

/// Half an SM's, so that the next kernel's block can load its weights beside this one.
constexpr std::int64_t kMatvecSharedBytes = 112 << 10;

/// Whether any of the kernels takes it.
bool has_kernel(const GemmShape& shape) {
  return core::kHalfTypes.contains(shape.dtype) && shape.k > 0 &&
         shape.k % (kVectorBytes / 2) == 0 && hopper::can_address(shape);
}

/// At most `wanted`, with room for a kernel's static part.
std::int64_t shared_bytes_on(const core::GpuInfo& gpu, std::int64_t wanted) {
  return std::min(wanted, gpu.shared_memory_per_block - 2048);
}

tiled::Prefetch prefetch_for(const quantized::Following& next, const tiled::MatvecPlan& plan,
                             std::int64_t most_bytes) {
  if (next.weight.rows == 0 || next.weight.columns == 0) return {};
  const tiled::Layout layout(next.format, next.weight.rows, next.weight.columns);
  const std::int64_t k_tiles = std::min(layout.k_tiles, most_bytes / layout.tile_offset(1, 0));
  if (k_tiles == 0) return {};
  const auto share = [&](std::int64_t bytes) {
    return static_cast<int>(bytes / tiled::kChunkBytes / plan.blocks / plan.warps *
                            tiled::kChunkBytes);
  };
  const auto* data = static_cast<const std::byte*>(next.weight.data);
  return {data, data + layout.records_at, share(layout.tile_offset(k_tiles, 0)),
          share(layout.record_offset(k_tiles - 1, layout.strips) - layout.records_at)};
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
    int w = 16, kb = 112, early = 0, pad = 0, primed = 1, mb = 8;  // X
    const char* xe = getenv(layout.bytes() * weight_count(shape.epilogue) > 200e6 ? "XHEAD"
                            : shape.epilogue == Epilogue::swiglu                  ? "XUP"
                            : shape.k > shape.n                                   ? "XDOWN"
                            : shape.k == shape.n                                  ? "XO"
                                                                                  : "XQKV");  // X
    if (xe)
      sscanf(xe, "%d,%d,%d,%d,%d,%d", &w, &kb, &early, &pad, &primed, &mb);  // X
    else if (layout.codes != tiled::Codes::nibbles)
      kb = 150;  // X
    tiled::MatvecPlan plan =
        tiled::plan_matvec(shape, layout, head_dim, gpu.processors,
                           shared_bytes_on(gpu, kb ? kb << 10 : kMatvecSharedBytes), w);
    plan.early = early;
    plan.early_stages = std::min(primed, plan.stages);

    if (pad) plan.blocks = std::max(plan.blocks, gpu.processors);  // X
    tiled::run_matvec(gemm, product.fusions, layout, plan,
                      prefetch_for(product.next, plan, mb << 20), stream);
    return true;
  }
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
