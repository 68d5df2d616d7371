#include "nn/gemm.h"

#include "core/gpu.h"
#include "nn/cpu/backend.h"
#include "nn/cuda/backend.h"

namespace griffin::nn {

std::int64_t gemm_scratch_size(std::string_view operation, Device device, const GemmShape& shape) {
  if (shape.rows == 0 || shape.columns == 0) return 0;
  if constexpr (core::kCudaBuilt) {
    if (device.is_cuda()) return cuda::gemm_scratch_size(operation, device, shape);
  }
  return cpu::gemm_scratch_size(shape);
}

void run_gemm(const Gemm& gemm, std::byte* scratch, StreamView stream) {
  if (gemm.out.rows == 0 || gemm.out.columns == 0) return;
  if constexpr (core::kCudaBuilt) {
    if (gemm.device.is_cuda()) return cuda::run_gemm(gemm, scratch, stream);
  }
  cpu::run_gemm(gemm, scratch);
}

}  // namespace griffin::nn
