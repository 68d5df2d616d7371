#include "nn/dense/gemm.h"

#include <algorithm>

#include "core/gpu.h"
#include "core/tuning/store.h"
#include "nn/dense/cpu/backend.h"
#include "nn/dense/cuda/backend.h"
#include "nn/dense/tuning_case.h"

namespace griffin::nn {
namespace {

std::int64_t scratch_size_with(std::string_view operation, Device device, const GemmShape& shape,
                               const tuning::Values& tuned) {
  if constexpr (core::kCudaBuilt) {
    if (device.is_cuda()) return cuda::gemm_scratch_size(operation, device, shape, tuned);
  }
  return cpu::gemm_scratch_size(shape, tuned);
}

/// Whether they differ at most in M and in the choice of activation.
bool differs_only_in_m(const GemmShape& measured, const GemmShape& shape) {
  return measured.k == shape.k && measured.n == shape.n && measured.dtype == shape.dtype &&
         weight_count(measured.epilogue) == weight_count(shape.epilogue);
}

}  // namespace

std::int64_t gemm_scratch_size(std::string_view operation, Device device, const GemmShape& shape) {
  if (shape.m == 0 || shape.n == 0) return 0;
  std::int64_t size = scratch_size_with(operation, device, shape, {});
  // It must serve fewer rows too, and so whatever has been tuned for those.
  for (const tuning::Kernel& kernel : gemm_kernels()) {
    for (const tuning::Entry& entry : tuning::current_store().shelf(kernel).entries) {
      if (entry.values.empty() || !differs_only_in_m(shape_of(entry.measured), shape)) continue;
      const core::Range reach = tuning::reach_of(entry.measured, device);
      if (shape.m < reach.begin || !entry.is_for(device)) continue;
      GemmShape largest = shape;
      largest.m = std::min(shape.m, reach.end - 1);
      size = std::max(size, scratch_size_with(operation, device, largest, entry.values));
    }
  }
  return size;
}

bool run_gemm(const Gemm& gemm, std::byte* scratch, StreamView stream) {
  if (gemm.out.rows == 0 || gemm.out.columns == 0) return false;
  const tuning::Values& tuned =
      tuning::look_up(gemm.device, case_of(gemm.shape(), gemm.weight.layout));
  if constexpr (core::kCudaBuilt) {
    if (gemm.device.is_cuda()) return cuda::run_gemm(gemm, tuned, scratch, stream);
  }
  cpu::run_gemm(gemm, tuned, scratch);
  return false;
}

tuning::Choice gemm_choice(const Gemm& gemm) {
  const tuning::Case product = case_of(gemm.shape(), gemm.weight.layout);
  const tuning::Values& tuned = tuning::look_up(gemm.device, product);
  if constexpr (core::kCudaBuilt) {
    if (gemm.device.is_cuda()) return {product, cuda::gemm_values(gemm, tuned), &knob::kCublaslt};
  }
  return {product, cpu::gemm_values(gemm.shape(), tuned)};
}

}  // namespace griffin::nn
