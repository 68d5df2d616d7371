#include "nn/cuda/cublaslt.h"

#include "core/cuda/runtime.h"
#include "core/fail.h"
#include "core/log.h"

namespace griffin::nn::cuda {
namespace {

cudaDataType cuda_type(DType dtype) {
  if (dtype == DType::float32) return CUDA_R_32F;
  return dtype == DType::float16 ? CUDA_R_16F : CUDA_R_16BF;
}

}  // namespace

// cuBLASLt is column-major, so it sees every matrix transposed and computes outᵀ = weight·inputᵀ.
CublasProduct::CublasProduct(std::string_view operation, const ConstMatrix& input,
                             const ConstMatrix& weight, const Matrix& out)
    : operation_(operation),
      library_(cublaslt(operation)),
      input_(input),
      weight_(weight),
      out_(out) {
  const auto describe = [&](cublasLtMatrixLayoutOpaque_t& layout, const ConstMatrix& matrix) {
    library_.check(
        operation, "cublasLtMatrixLayoutInit",
        library_.cublasLtMatrixLayoutInit_internal(&layout, sizeof layout, cuda_type(matrix.dtype),
                                                   matrix.columns, matrix.rows, matrix.pitch));
  };
  describe(input_layout_, input);
  describe(weight_layout_, weight);
  describe(out_layout_, out.as_const());
  library_.check(operation, "cublasLtMatmulDescInit",
                 library_.cublasLtMatmulDescInit_internal(&description_, sizeof description_,
                                                          CUBLAS_COMPUTE_32F, CUDA_R_32F));
  const cublasOperation_t transpose = CUBLAS_OP_T;
  library_.check(operation, "cublasLtMatmulDescSetAttribute",
                 library_.cublasLtMatmulDescSetAttribute(&description_, CUBLASLT_MATMUL_DESC_TRANSA,
                                                         &transpose, sizeof transpose));
}

std::vector<cublasLtMatmulAlgo_t> CublasProduct::algorithms(int most, PartialSums sums) const {
  cublasLtMatmulPreferenceOpaque_t preference{};
  library_.check(operation_, "cublasLtMatmulPreferenceInit",
                 library_.cublasLtMatmulPreferenceInit_internal(&preference, sizeof preference));
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    library_.check(operation_, "cublasLtMatmulPreferenceSetAttribute",
                   library_.cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value,
                                                                 sizeof value));
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{kCublasWorkspace});
  for (const auto operand :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    prefer(operand, std::uint32_t{kVectorBytes});
  }
  if (sums == PartialSums::float32) {
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
           std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  }

  std::vector<cublasLtMatmulHeuristicResult_t> results(most);
  int count = 0;
  library_.check(operation_, "cublasLtMatmulAlgoGetHeuristic",
                 library_.cublasLtMatmulAlgoGetHeuristic(
                     library_.handle(operation_), &description_, &weight_layout_, &input_layout_,
                     &out_layout_, &out_layout_, &preference, most, results.data(), &count));
  if (count == 0) {
    core::fail(operation_, "cuBLASLt has no algorithm for a {} product of {}x{}x{}",
               to_string(out_.dtype), out_.rows, out_.columns, input_.columns);
  }
  std::vector<cublasLtMatmulAlgo_t> found(count);
  for (int i = 0; i < count; ++i) found[i] = results[i].algo;
  return found;
}

void CublasProduct::run(const cublasLtMatmulAlgo_t& algorithm, void* workspace,
                        StreamView stream) const {
  core::log_debug(operation_, "cublasLtMatmul: {} {}x{}x{}", to_string(out_.dtype), out_.rows,
                  out_.columns, input_.columns);
  const float one = 1;
  const float zero = 0;
  library_.check(
      operation_, "cublasLtMatmul",
      library_.cublasLtMatmul(library_.handle(operation_), &description_, &one, weight_.data,
                              &weight_layout_, input_.data, &input_layout_, &zero, out_.data,
                              &out_layout_, out_.data, &out_layout_, &algorithm, workspace,
                              kCublasWorkspace, core::cuda::native(stream)));
  core::cuda::check_completion(operation_, "cublasLtMatmul", stream);
}

}  // namespace griffin::nn::cuda
