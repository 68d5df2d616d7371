#pragma once

#include <cstdint>

#include "core/partition.h"
#include "griffin/buffer.h"
#include "models/arch/architecture.h"
#include "models/run/parameter.h"

namespace griffin::models {

/// A row-major matrix that owns its memory.
class Matrix {
 public:
  Matrix(std::int64_t rows, std::int64_t width, DType dtype, Device device)
      : memory_(rows * width * element_size(dtype), device), width_(width), dtype_(dtype) {}

  TensorView operator[](core::Range rows) {
    return {static_cast<std::byte*>(memory_.data()) + rows.begin * width_ * element_size(dtype_),
            dtype_,
            {rows.size(), width_},
            memory_.device()};
  }

  /// The same memory, as a dense matrix with fewer columns.
  TensorView narrowed(std::int64_t rows, std::int64_t columns) {
    return {memory_.data(), dtype_, {rows, columns}, memory_.device()};
  }

 private:
  Buffer memory_;
  std::int64_t width_;
  DType dtype_;
};

/// Scratch for forward passes of up to `max_tokens` tokens. Nothing in it carries over from one
/// pass to the next. It is allocated once, so a CUDA graph can keep its addresses.
struct Activations {
  Activations(const Architecture& model, std::int64_t max_tokens, Types types, Device device);

  /// Grows the workspace if need be. On the CPU its size depends on the caller's thread count.
  void fit_workspace(const Architecture& model);

  const std::int64_t max_tokens;
  const std::int64_t max_logit_rows;  ///< That `compute_logits` takes at a time.
  const Types types;
  const Device device;

  Matrix residual;  ///< The residual stream.
  Matrix update;  ///< An MLP's output, or position embeddings, until a norm adds it to `residual`.
  Matrix normed;
  Matrix qkv;
  Matrix attended;
  Matrix gate_up;  ///< This and the next are for GeGLU.
  Matrix gated;
  Matrix logits;
  Buffer workspace;
};

}  // namespace griffin::models
