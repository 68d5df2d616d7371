#include "nn/dense/cuda/portable_gemm.h"

#include <optional>
#include <utility>

#include "core/cuda/runtime.h"
#include "core/scratch.h"
#include "nn/common/copy_strided.h"
#include "nn/dense/cuda/cublaslt.h"
#include "nn/elementwise/jobs.h"

namespace griffin::nn::cuda {
namespace {

using elementwise::Function;

/// For sizes that its fast kernels don't take, cuBLASLt rounds the accumulators before it adds a
/// bias.
bool cublaslt_takes_bias(const Gemm& gemm) {
  const GemmShape shape = gemm.shape();
  constexpr std::int64_t kVector = kVectorBytes / 2;
  return shape.k > 0 &&
         (shape.dtype == DType::float32 || (shape.n % kVector == 0 && shape.k % kVector == 0));
}

void run_on_cublaslt(const Gemm& gemm, int algorithm, std::byte* scratch, StreamView stream) {
  const CublasProduct product(gemm);
  product.run(product.algorithms(algorithm, SplitKReduction::float32).back(), scratch, stream);
}

/// Writes the product and its bias to `out`, and nothing else of the epilogue.
void multiply(Gemm gemm, const Matrix& out, int algorithm, std::byte* scratch, StreamView stream) {
  gemm.out = out;
  gemm.epilogue = Epilogue::none;
  gemm.residual = {};
  if (gemm.bias != nullptr && !cublaslt_takes_bias(gemm)) {
    const Dims shape{out.rows, out.columns};
    copy_strided(gemm.operation,
                 {std::exchange(gemm.bias, nullptr), out.dtype, shape, {0, 1}, gemm.device},
                 {out.data, out.dtype, shape, {out.pitch, 1}, gemm.device}, stream);
    gemm.residual = out.as_const();
  } else if (gemm.input.columns == 0) {
    const std::int64_t size = element_size(out.dtype);
    GRIFFIN_CUDA_CHECK(gemm.operation,
                       cudaMemset2DAsync(out.data, out.pitch * size, 0, out.columns * size,
                                         out.rows, core::cuda::native(stream)));
  }
  if (gemm.input.columns > 0) run_on_cublaslt(gemm, algorithm, scratch, stream);
}

/// The scratch is cuBLASLt's workspace, and then room for the gate's product.
void run_gated(Gemm gemm, int algorithm, std::byte* scratch, StreamView stream) {
  const Matrix gate{scratch + kCublasWorkspace, gemm.out.dtype, gemm.out.rows, gemm.out.columns};
  multiply(gemm, gemm.out, algorithm, scratch, stream);
  gemm.weight = gemm.gate;
  multiply(gemm, gate, algorithm, scratch, stream);
  const elementwise::Map product{Function::silu_mul, gate.as_const(), gemm.out.as_const(),
                                 gemm.out};
  run_on_gpu(gemm.operation, product, stream);
}

Function function_of(Epilogue activation) {
  if (activation == Epilogue::silu) return Function::silu;
  if (activation == Epilogue::relu) return Function::relu;
  return activation == Epilogue::gelu_erf ? Function::gelu : Function::gelu_tanh;
}

void run_in_passes(const Gemm& gemm, int algorithm, std::byte* scratch, StreamView stream) {
  const auto map = [&](const elementwise::Map& job) { run_on_gpu(gemm.operation, job, stream); };
  Matrix linear = gemm.out;
  // A residual in `out` has to outlast the product. That is too rare to size every workspace for.
  std::optional<core::Scratch> borrowed;
  if (gemm.residual.data == gemm.out.data) {
    borrowed.emplace(gemm.operation, linear.rows * linear.columns * element_size(linear.dtype),
                     gemm.device, Workspace{}, stream);
    linear = {borrowed->data(), linear.dtype, linear.rows, linear.columns};
  }
  multiply(gemm, linear, algorithm, scratch, stream);
  if (gemm.epilogue != Epilogue::none)
    map({function_of(gemm.epilogue), linear.as_const(), linear.as_const(), linear});
  if (gemm.residual.data != nullptr)
    map({Function::add, linear.as_const(), gemm.residual, gemm.out});
}

}  // namespace

std::int64_t portable_gemm_scratch_size(const GemmShape& shape) {
  if (shape.epilogue != Epilogue::swiglu) return kCublasWorkspace;
  return kCublasWorkspace + shape.m * shape.n * element_size(shape.dtype);
}

void run_portable_gemm(const Gemm& gemm, int algorithm, std::byte* scratch, StreamView stream) {
  if (gemm.epilogue == Epilogue::swiglu) return run_gated(gemm, algorithm, scratch, stream);
  const bool one_pass = gemm.epilogue == Epilogue::none && gemm.input.columns > 0 &&
                        (gemm.bias == nullptr || cublaslt_takes_bias(gemm));
  if (one_pass) return run_on_cublaslt(gemm, algorithm, scratch, stream);
  run_in_passes(gemm, algorithm, scratch, stream);
}

}  // namespace griffin::nn::cuda
