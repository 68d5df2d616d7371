#pragma once

#include <cublasLt.h>

#include <vector>

#include "nn/common/broadcast.h"
#include "nn/dense/cuda/cublaslt_library.h"
#include "nn/dense/gemm.h"

namespace griffin::nn::cuda {

/// The bytes of workspace that NVIDIA recommends from Hopper on.
inline constexpr std::int64_t kCublasWorkspace = 32 << 20;

/// The type in which a split-K algorithm may add up its partial accumulators.
enum class SplitKReduction : std::uint8_t { float32, any };

/// A Gemm by cuBLASLt on the current device. float32 is never rounded to TF32. It has no
/// activation, or else Epilogue::gelu_tanh and no residual: that form is rough, and serves only as
/// a peer.
class CublasProduct {
 public:
  /// With a `batch`, `gemm` is the first of a strided batch, and has no residual.
  explicit CublasProduct(const Gemm& gemm, const Axis& batch = {},
                         std::int64_t workspace_bytes = kCublasWorkspace);

  /// From one to `most`, with the one that cuBLASLt expects to be fastest first.
  [[nodiscard]] std::vector<cublasLtMatmulAlgo_t> algorithms(int most,
                                                             SplitKReduction reduction) const;

  /// `workspace` has `workspace_bytes`.
  void run(const cublasLtMatmulAlgo_t& algorithm, void* workspace, StreamView stream) const;

  /// With float32 reductions. It borrows a workspace only if that algorithm needs one.
  void run_first_suggestion(Device device, StreamView stream) const;

 private:
  [[nodiscard]] std::vector<cublasLtMatmulHeuristicResult_t> suggestions(
      int most, SplitKReduction reduction) const;
  void run(const cublasLtMatmulAlgo_t& algorithm, void* workspace, std::int64_t bytes,
           StreamView stream) const;

  std::string_view operation_;
  const CublasLibrary& library_;
  ConstMatrix input_;
  ConstMatrix weight_;
  Matrix out_;
  const void* residual_;
  std::int64_t workspace_bytes_;
  // cuBLASLt only reads these, but takes them by pointers that are not const.
  mutable cublasLtMatmulDescOpaque_t description_{};
  mutable cublasLtMatrixLayoutOpaque_t input_layout_{};
  mutable cublasLtMatrixLayoutOpaque_t weight_layout_{};
  mutable cublasLtMatrixLayoutOpaque_t residual_layout_{};
  mutable cublasLtMatrixLayoutOpaque_t out_layout_{};
};

}  // namespace griffin::nn::cuda
