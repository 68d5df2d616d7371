/// cuBLASLt, loaded on first use: it is half a gigabyte that most runs never need.
#pragma once

#include <cublasLt.h>

#include <string_view>

// clang-format off
#define GRIFFIN_CUBLASLT_FUNCTIONS(X)       \
  X(cublasLtCreate)                         \
  X(cublasLtGetStatusString)                \
  X(cublasLtMatmul)                         \
  X(cublasLtMatmulAlgoGetHeuristic)         \
  X(cublasLtMatmulDescInit_internal)        \
  X(cublasLtMatmulDescSetAttribute)         \
  X(cublasLtMatmulPreferenceInit_internal)  \
  X(cublasLtMatmulPreferenceSetAttribute)   \
  X(cublasLtMatrixLayoutInit_internal)      \
  X(cublasLtMatrixLayoutSetAttribute)
// clang-format on

namespace griffin::nn::cuda {

struct CublasLibrary {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define GRIFFIN_DECLARE(name) decltype(&::name) name = nullptr;
  // NOLINTNEXTLINE(readability-identifier-naming): the names are cuBLASLt's.
  GRIFFIN_CUBLASLT_FUNCTIONS(GRIFFIN_DECLARE)
#undef GRIFFIN_DECLARE

  /// Throws "operation: action failed: cuBLASLt's reason" unless `status` is success.
  void check(std::string_view operation, std::string_view action, cublasStatus_t status) const;

  /// The current device's handle, which threads and streams share.
  [[nodiscard]] cublasLtHandle_t handle(std::string_view operation) const;
};

/// Looks on the loader's path, in the CUDA toolkit and in NVIDIA's wheel. Throws if it is in none.
const CublasLibrary& cublaslt(std::string_view operation);

/// Whether `cublaslt` finds it.
bool cublaslt_is_present(std::string_view operation);

}  // namespace griffin::nn::cuda
