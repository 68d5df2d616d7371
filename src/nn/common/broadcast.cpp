#include "nn/common/broadcast.h"

namespace griffin::nn {
namespace {

/// `axis` is negative: shapes align at their ends.
std::int64_t extent_of(const Dims& shape, int axis) {
  return -axis <= shape.rank() ? shape[axis] : 1;
}

std::int64_t stride_of(const ConstTensorView& view, int axis) {
  return extent_of(view.shape, axis) == 1 ? 0 : view.strides[axis];
}

}  // namespace

std::optional<Dims> broadcast_shapes(const Dims& x, const Dims& y) {
  Dims shape = x.rank() >= y.rank() ? x : y;
  for (int axis = -shape.rank(); axis < 0; ++axis) {
    const std::int64_t of_x = extent_of(x, axis);
    const std::int64_t of_y = extent_of(y, axis);
    if (of_x != of_y && of_x != 1 && of_y != 1) return std::nullopt;
    shape[axis] = of_x == 1 ? of_y : of_x;
  }
  return shape;
}

std::int64_t LoopNest::count() const {
  std::int64_t product = 1;
  for (int i = 0; i < rank; ++i) product *= axes[i].extent;
  return product;
}

LoopNest broadcast_loops(const ConstTensorView& x, const ConstTensorView& y,
                         const ConstTensorView& out, int skipped) {
  LoopNest loops;
  for (int axis = -1 - skipped; - axis <= out.shape.rank(); --axis) {
    const Axis next{out.shape[axis], {stride_of(x, axis), stride_of(y, axis), out.strides[axis]}};
    if (next.extent == 1) continue;
    Axis& last = loops.axes[loops.rank - 1];
    if (last.extent == 1) {
      last = next;
    } else if (next.strides == last.at(last.extent)) {
      last.extent *= next.extent;
    } else {
      loops.axes[loops.rank++] = next;
    }
  }
  return loops;
}

}  // namespace griffin::nn
