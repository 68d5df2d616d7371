#include "nn/cuda/hopper/gemm.h"
#include "core/cuda/runtime.h"
#include "core/gpu.h"
#include "core/settings.h"
#include "nn/cuda/backend.h"
#include "nn/cuda/cublaslt.h"
#include "nn/cuda/few_rows_gemm.h"

namespace griffin::nn::cuda {
namespace {

bool runs_on_hopper_kernel(std::string_view operation, const GemmShape& shape) {
  return !core::settings().portable && hopper::can_serve(shape) && hopper::is_loaded(operation);
}

void fill_with_zeros(std::string_view operation, const Matrix& out, StreamView stream) {
  const std::int64_t size = element_size(out.dtype);
  GRIFFIN_CUDA_CHECK(operation, cudaMemset2DAsync(out.data, out.pitch * size, 0, out.columns * size,
                                                  out.rows, core::cuda::native(stream)));
}

/// The scratch is cuBLASLt's workspace, and then room for the gate's product.
void run_on_cublaslt(const Gemm& gemm, std::byte* scratch, StreamView stream) {
  const auto multiply = [&](const Weight& weight, const Matrix& out) {
    const CublasProduct product(gemm.operation, gemm.input, weight.matrix, out);
    product.run(product.algorithms(1, PartialSums::float32).front(), scratch, stream);
  };
  multiply(gemm.weight, gemm.out);
  if (gemm.epilogue == Epilogue::swiglu) {
    const Matrix gate{scratch + kCublasWorkspace, gemm.out.dtype, gemm.out.rows, gemm.out.columns};
    multiply(gemm.gate, gate);
    silu_mul(gemm.operation, gate.as_const(), gemm.out.as_const(), gemm.out, stream);
  }
}

}  // namespace

std::int64_t gemm_scratch_size(std::string_view operation, Device device, const GemmShape& shape) {
  const core::cuda::DeviceScope scope(operation, device);
  if (shape.depth == 0 || runs_on_hopper_kernel(operation, shape)) return 0;
  const std::int64_t gate = shape.rows * shape.columns * element_size(shape.dtype);
  return kCublasWorkspace + (shape.epilogue == Epilogue::swiglu ? gate : 0);
}

void run_gemm(const Gemm& gemm, std::byte* scratch, StreamView stream) {
  const core::cuda::DeviceScope scope(gemm.operation, gemm.device);
  const GemmShape shape = gemm.shape();
  const int processors = core::require_gpu(gemm.operation, gemm.device).processors;
  if (shape.depth == 0) {
    fill_with_zeros(gemm.operation, gemm.out, stream);
  } else if (has_few_rows(gemm)) {
    run_few_rows_gemm(gemm, processors, stream);
  } else if (runs_on_hopper_kernel(gemm.operation, shape)) {
    hopper::run_gemm(gemm, hopper::choose_plan(shape, processors), stream);
  } else {
    run_on_cublaslt(gemm, scratch, stream);
  }
}

}  // namespace griffin::nn::cuda
