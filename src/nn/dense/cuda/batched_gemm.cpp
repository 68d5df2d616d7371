#include "nn/dense/cuda/batched_gemm.h"

#include "core/cuda/runtime.h"
#include "nn/dense/cuda/cublaslt.h"

namespace griffin::nn::cuda {
namespace {

/// Multiply-adds that fill Hopper for some 15 microseconds, and so hide a launch.
constexpr double kLeastWorkPerLaunch = 0x1p32;

}  // namespace

bool suits_batched_gemm(const Gemm& gemm) {
  const GemmShape shape = gemm.shape();
  const double work =
      static_cast<double>(shape.m) * static_cast<double>(shape.n) * static_cast<double>(shape.k);
  return work > 0 && work < kLeastWorkPerLaunch && cublaslt_is_present(gemm.operation);
}

void run_batched_gemm(const Gemm& first, const Axis& batch, std::span<std::byte> scratch,
                      StreamView stream) {
  const core::cuda::DeviceScope scope(first.operation, first.device);
  // A workspace that was sized for Griffin's own kernels may be empty. Then cuBLASLt does without.
  const bool has_workspace = std::ssize(scratch) >= kCublasWorkspace;
  const CublasProduct product(first, batch, has_workspace ? kCublasWorkspace : 0);
  product.run(product.algorithms(1, SplitKReduction::float32).front(),
              has_workspace ? scratch.data() : nullptr, stream);
}

}  // namespace griffin::nn::cuda
