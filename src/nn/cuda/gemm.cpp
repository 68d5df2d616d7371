#include "nn/cuda/hopper/gemm.h"
#include "core/cuda/runtime.h"
#include "core/gpu.h"
#include "core/settings.h"
#include "nn/cuda/backend.h"
#include "nn/cuda/few_rows_gemm.h"
#include "nn/cuda/portable_gemm.h"

namespace griffin::nn::cuda {
namespace {

bool runs_on_hopper_kernel(std::string_view operation, const GemmShape& shape) {
  return shape.depth > 0 && !core::settings().portable && hopper::can_serve(shape) &&
         hopper::is_loaded(operation);
}

}  // namespace

std::int64_t gemm_scratch_size(std::string_view operation, Device device, const GemmShape& shape) {
  const core::cuda::DeviceScope scope(operation, device);
  if (runs_on_hopper_kernel(operation, shape)) return 0;
  return portable_gemm_scratch_size(shape);
}

void run_gemm(const Gemm& gemm, std::byte* scratch, StreamView stream) {
  const core::cuda::DeviceScope scope(gemm.operation, gemm.device);
  const GemmShape shape = gemm.shape();
  const int processors = core::require_gpu(gemm.operation, gemm.device).processors;
  if (shape.depth > 0 && has_few_rows(gemm)) {
    run_few_rows_gemm(gemm, processors, stream);
  } else if (runs_on_hopper_kernel(gemm.operation, shape)) {
    hopper::run_gemm(gemm, hopper::choose_plan(shape, processors), stream);
  } else {
    run_portable_gemm(gemm, scratch, stream);
  }
}

}  // namespace griffin::nn::cuda
