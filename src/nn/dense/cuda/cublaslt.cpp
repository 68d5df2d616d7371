#include "nn/dense/cuda/cublaslt.h"

#include "core/cuda/runtime.h"
#include "core/fail.h"
#include "core/log.h"
#include "core/scratch.h"

namespace griffin::nn::cuda {
namespace {

cudaDataType cuda_type(std::string_view operation, DType dtype) {
  switch (dtype) {
    case DType::float32:
      return CUDA_R_32F;
    case DType::float16:
      return CUDA_R_16F;
    case DType::bfloat16:
      return CUDA_R_16BF;
    default:
      core::fail(ErrorCode::unsupported, operation, "cuBLASLt is not set up for {}",
                 to_string(dtype));
  }
}

cublasLtEpilogue_t epilogue_of(const Gemm& gemm) {
  if (gemm.epilogue == Epilogue::gelu_tanh) {
    return gemm.bias != nullptr ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
  }
  return gemm.bias != nullptr ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
}

}  // namespace

// cuBLASLt is column-major, so it sees every matrix transposed and computes outᵀ = weight·inputᵀ.
CublasProduct::CublasProduct(const Gemm& gemm, const Axis& batch, std::int64_t workspace_bytes)
    : operation_(gemm.operation),
      library_(cublaslt(operation_)),
      input_(gemm.input),
      weight_(gemm.weight.matrix),
      out_(gemm.out),
      residual_(gemm.residual.data),
      workspace_bytes_(workspace_bytes) {
  const auto describe = [&](cublasLtMatrixLayoutOpaque_t& layout, const ConstMatrix& matrix,
                            std::int64_t batch_stride) {
    library_.check(operation_, "cublasLtMatrixLayoutInit",
                   library_.cublasLtMatrixLayoutInit_internal(
                       &layout, sizeof layout, cuda_type(operation_, matrix.dtype), matrix.columns,
                       matrix.rows, matrix.pitch));
    if (batch.extent == 1) return;
    const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
      library_.check(
          operation_, "cublasLtMatrixLayoutSetAttribute",
          library_.cublasLtMatrixLayoutSetAttribute(&layout, attribute, &value, sizeof value));
    };
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(batch.extent));
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, batch_stride);
  };
  describe(input_layout_, input_, batch.strides.x);
  describe(weight_layout_, weight_, batch.strides.y);
  describe(residual_layout_, residual_ != nullptr ? gemm.residual : out_.as_const(),
           batch.strides.out);
  describe(out_layout_, out_.as_const(), batch.strides.out);
  library_.check(operation_, "cublasLtMatmulDescInit",
                 library_.cublasLtMatmulDescInit_internal(&description_, sizeof description_,
                                                          CUBLAS_COMPUTE_32F, CUDA_R_32F));
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    library_.check(
        operation_, "cublasLtMatmulDescSetAttribute",
        library_.cublasLtMatmulDescSetAttribute(&description_, attribute, &value, sizeof value));
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA,
      gemm.weight.layout == WeightLayout::in_out ? CUBLAS_OP_N : CUBLAS_OP_T);
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue_of(gemm));
  if (gemm.bias != nullptr) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, gemm.bias);
}

std::vector<cublasLtMatmulHeuristicResult_t> CublasProduct::suggestions(
    int most, SplitKReduction reduction) const {
  cublasLtMatmulPreferenceOpaque_t preference{};
  library_.check(operation_, "cublasLtMatmulPreferenceInit",
                 library_.cublasLtMatmulPreferenceInit_internal(&preference, sizeof preference));
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    library_.check(operation_, "cublasLtMatmulPreferenceSetAttribute",
                   library_.cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value,
                                                                 sizeof value));
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, static_cast<std::uint64_t>(workspace_bytes_));
  for (const auto operand :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    prefer(operand, std::uint32_t{kVectorBytes});
  }
  if (reduction == SplitKReduction::float32) {
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
           std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  }

  std::vector<cublasLtMatmulHeuristicResult_t> results(most);
  int count = 0;
  library_.check(operation_, "cublasLtMatmulAlgoGetHeuristic",
                 library_.cublasLtMatmulAlgoGetHeuristic(
                     library_.handle(operation_), &description_, &weight_layout_, &input_layout_,
                     &residual_layout_, &out_layout_, &preference, most, results.data(), &count));
  if (count == 0) {
    core::fail(operation_, "cuBLASLt has no algorithm for a {} product of {}x{}x{}",
               to_string(out_.dtype), out_.rows, out_.columns, input_.columns);
  }
  results.resize(count);
  return results;
}

std::vector<cublasLtMatmulAlgo_t> CublasProduct::algorithms(int most,
                                                            SplitKReduction reduction) const {
  std::vector<cublasLtMatmulAlgo_t> found;
  for (const auto& suggestion : suggestions(most, reduction)) found.push_back(suggestion.algo);
  return found;
}

void CublasProduct::run_first_suggestion(Device device, StreamView stream) const {
  const cublasLtMatmulHeuristicResult_t first = suggestions(1, SplitKReduction::float32).front();
  const auto bytes = static_cast<std::int64_t>(first.workspaceSize);
  const core::Scratch workspace(operation_, bytes, device, Workspace{}, stream);
  run(first.algo, workspace.data(), bytes, stream);
}

void CublasProduct::run(const cublasLtMatmulAlgo_t& algorithm, void* workspace,
                        StreamView stream) const {
  run(algorithm, workspace, workspace_bytes_, stream);
}

void CublasProduct::run(const cublasLtMatmulAlgo_t& algorithm, void* workspace, std::int64_t bytes,
                        StreamView stream) const {
  core::log_debug(operation_, "cublasLtMatmul: {} {}x{}x{}", to_string(out_.dtype), out_.rows,
                  out_.columns, input_.columns);
  const float one = 1;
  const float residual_scale = residual_ != nullptr ? 1 : 0;
  library_.check(operation_, "cublasLtMatmul",
                 library_.cublasLtMatmul(
                     library_.handle(operation_), &description_, &one, weight_.data,
                     &weight_layout_, input_.data, &input_layout_, &residual_scale,
                     residual_ != nullptr ? residual_ : out_.data, &residual_layout_, out_.data,
                     &out_layout_, &algorithm, workspace, bytes, core::cuda::native(stream)));
  core::cuda::check_completion(operation_, "cublasLtMatmul", stream);
}

}  // namespace griffin::nn::cuda
