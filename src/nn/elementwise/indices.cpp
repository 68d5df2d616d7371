#include "nn/elementwise/indices.h"

#include "core/arguments.h"
#include "core/fail.h"

namespace griffin::nn {

void check_indices(std::string_view operation, const Operand& indices, const Operand& other) {
  const DType dtype = indices.view.dtype;
  if (dtype != DType::int32 && dtype != DType::int64) {
    core::fail(operation, "{} is {}, but must be int32 or int64", indices.name, to_string(dtype));
  }
  core::check_same_device(operation, indices.name, indices.view, other.name, other.view.device);
  core::check_view(operation, indices.name, indices.view);
}

Indices::Indices(const ConstTensorView& view)
    : data_(view.data), wide_(view.dtype == DType::int64) {
  if (view.is_contiguous()) return;  // One axis, and so no division.
  rank_ = view.shape.rank();
  for (int axis = 0; axis < rank_; ++axis) axes_[axis] = {view.shape[axis], view.strides[axis]};
}

}  // namespace griffin::nn
