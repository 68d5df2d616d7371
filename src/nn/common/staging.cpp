#include "nn/common/staging.h"

#include <utility>

#include "core/arguments.h"
#include "core/gpu.h"
#include "nn/common/copy_strided.h"

namespace griffin::nn {
namespace {

/// The one stride that steps through all dimensions but the last, if there is one.
std::optional<std::int64_t> row_stride(const ConstTensorView& view) {
  std::int64_t stride = view.shape[-1];
  std::int64_t rows = 1;
  for (int axis = view.shape.rank() - 2; axis >= 0; --axis) {
    if (view.shape[axis] == 1) continue;
    if (rows == 1) stride = view.strides[axis];
    if (view.strides[axis] != rows * stride) return std::nullopt;
    rows *= view.shape[axis];
  }
  return stride;
}

bool has_aligned_rows(const ConstTensorView& view, std::int64_t pitch) {
  return reinterpret_cast<std::intptr_t>(view.data) % kVectorBytes == 0 &&
         (pitch == view.shape[-1] || pitch * element_size(view.dtype) % kVectorBytes == 0);
}

}  // namespace

std::int64_t row_count(const Dims& shape) {
  std::int64_t rows = 1;
  for (int axis = 0; axis < shape.rank() - 1; ++axis) rows *= shape[axis];
  return rows;
}

std::optional<std::int64_t> matrix_pitch(const ConstTensorView& view) {
  const std::int64_t columns = view.shape[-1];
  if (view.numel() == 0) return columns;
  if (columns > 1 && view.strides[-1] != 1) return std::nullopt;
  const std::optional<std::int64_t> pitch = row_stride(view);
  if (!pitch || *pitch < columns) return std::nullopt;
  if (view.device.is_cuda() && !has_aligned_rows(view, *pitch)) return std::nullopt;
  return pitch;
}

void copy_strided(std::string_view operation, const ConstTensorView& source,
                  const TensorView& destination, StreamView stream) {
  if (source.numel() == 0) return;
  if constexpr (core::kCudaBuilt) {
    if (source.device.is_cuda()) return cuda::copy_strided(operation, source, destination, stream);
  }
  cpu::copy_strided(operation, source, destination);
}

StagedInput::StagedInput(std::string_view operation, const ConstTensorView& view, DType dtype,
                         StreamView stream)
    : matrix_{view.data, dtype, row_count(view.shape), view.shape[-1]} {
  if (const auto pitch = matrix_pitch(view); pitch && dtype == view.dtype) {
    matrix_.pitch = *pitch;
    return;
  }
  copy_.emplace(operation, view.numel() * element_size(dtype), view.device, Workspace{}, stream);
  copy_strided(operation, view, {copy_->data(), dtype, view.shape, view.device}, stream);
  matrix_.data = copy_->data();
}

ConstTensorView transposed(const ConstTensorView& matrices) {
  ConstTensorView view = matrices;
  std::swap(view.shape[-2], view.shape[-1]);
  std::swap(view.strides[-2], view.strides[-1]);
  return view;
}

ConstTensorView first_matrix(const ConstTensorView& matrices) {
  return {matrices.data,
          matrices.dtype,
          {matrices.shape[-2], matrices.shape[-1]},
          {matrices.strides[-2], matrices.strides[-1]},
          matrices.device};
}

StagedOutput::StagedOutput(std::string_view operation, const TensorView& view, StreamView stream)
    : operation_(operation),
      view_(view),
      stream_(stream),
      matrix_{view.data, view.dtype, row_count(view.shape), view.shape[-1]} {
  if (const auto pitch = matrix_pitch(view)) {
    matrix_.pitch = *pitch;
    return;
  }
  copy_.emplace(operation, core::size_in_bytes(view), view.device, Workspace{}, stream);
  matrix_.data = copy_->data();
}

void StagedOutput::deliver() const {
  if (!copy_) return;
  copy_strided(operation_, {copy_->data(), view_.dtype, view_.shape, view_.device}, view_, stream_);
}

}  // namespace griffin::nn
