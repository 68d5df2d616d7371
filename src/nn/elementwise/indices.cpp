#include "nn/elementwise/indices.h"

namespace griffin::nn {

Indices::Indices(const ConstTensorView& view)
    : data_(view.data), wide_(view.dtype == DType::int64) {
  if (view.is_contiguous()) return;  // One axis, and so no division.
  rank_ = view.shape.rank();
  for (int axis = 0; axis < rank_; ++axis) axes_[axis] = {view.shape[axis], view.strides[axis]};
}

}  // namespace griffin::nn
