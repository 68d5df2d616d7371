/// Presents any tensor to the kernels as a matrix whose rows are its last dimension: where it lies
/// if they can use it there, or else through a dense copy in borrowed memory.
#pragma once

#include <optional>
#include <string_view>

#include "core/scratch.h"
#include "nn/common/matrix.h"

namespace griffin::nn {

/// The product of all dimensions but the last.
std::int64_t row_count(const Dims& shape);

/// The distance between rows, if `view` is a matrix as it lies.
std::optional<std::int64_t> matrix_pitch(const ConstTensorView& view);

/// Copies between tensors of one shape on one device, whatever their strides. They have the same
/// type, except that `destination` may be float32.
void copy_strided(std::string_view operation, const ConstTensorView& source,
                  const TensorView& destination, StreamView stream);

class StagedInput {
 public:
  /// `dtype` is the view's own, or float32.
  StagedInput(std::string_view operation, const ConstTensorView& view, DType dtype,
              StreamView stream);

  [[nodiscard]] const ConstMatrix& matrix() const { return matrix_; }

 private:
  ConstMatrix matrix_;
  std::optional<core::Scratch> copy_;
};

/// The view with its last two axes swapped.
ConstTensorView transposed(const ConstTensorView& matrices);

/// The last two axes, at position 0 of all the others.
ConstTensorView first_matrix(const ConstTensorView& matrices);

class StagedOutput {
 public:
  StagedOutput(std::string_view operation, const TensorView& view, StreamView stream);

  [[nodiscard]] const Matrix& matrix() const { return matrix_; }

  /// Brings what was written to the matrix into the tensor.
  void deliver() const;

 private:
  std::string_view operation_;
  TensorView view_;
  StreamView stream_;
  Matrix matrix_;
  std::optional<core::Scratch> copy_;
};

}  // namespace griffin::nn
