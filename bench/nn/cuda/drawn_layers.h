/// Dense layers of random shapes, whose weights come from memory as a model's do.
#pragma once

#include <functional>
#include <random>
#include <string_view>
#include <vector>

#include "bench/nn/cuda/drawing.h"
#include "nn/dense/gemm.h"

namespace griffin::bench {

/// Rows are log-uniform from 1 to 8192, and widths from 256 to 32768 in multiples of 64. With
/// `vocabularies`, one N in twenty is the vocabulary of a public model.
nn::GemmShape draw_shape(std::mt19937_64& random, nn::Epilogue epilogue, bool vocabularies);

/// Random bfloat16 operands for any drawn shape.
class OperandPool {
 public:
  explicit OperandPool(Device device);

  [[nodiscard]] Device device() const { return weights_.device(); }

  /// From the input to the output. Each turn has other weights, and a gate lies before its weight.
  [[nodiscard]] nn::Gemm product(const nn::GemmShape& shape, int turn);

  /// An MLP's products, with the activations between them at the start of `workspace()`.
  [[nodiscard]] std::pair<nn::Gemm, nn::Gemm> mlp(const nn::GemmShape& first, int turn);

  [[nodiscard]] Buffer& workspace() { return workspace_; }

  /// For a peer's sums of the gate and the weight.
  [[nodiscard]] nn::Matrix sums(const nn::GemmShape& shape);

  /// The median seconds a call of each layer. They take turns.
  std::vector<double> time(const std::vector<Layer>& layers, const nn::GemmShape& shape,
                           int rounds);

  /// Poisons the products' outputs, runs turn 0, and throws unless sampled elements of each agree
  /// with float64. `slack` is allowed on top, as a share of the largest of them.
  void verify(std::string_view name, const Layer& layer, const std::vector<nn::Gemm>& products,
              double slack = 0);

 private:
  [[nodiscard]] const std::byte* weights_of(int turn, std::int64_t elements) const;

  Buffer weights_;
  Buffer input_;
  Buffer workspace_;
  Buffer out_;
  ColdClock clock_;
};

/// cuBLASLt on the fastest of its suggested algorithms, found by timing them.
Layer cublaslt_layer(OperandPool& pool, const std::function<nn::Gemm(int turn)>& product);

}  // namespace griffin::bench
