#include "nn/strided_tensor.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "nn/placed_tensor.h"

namespace griffin::test {
namespace {

Dims strides_of(const Dims& shape, Layout layout) {
  std::vector<int> axes(shape.rank());  // Innermost first.
  std::iota(axes.rbegin(), axes.rend(), 0);
  if (layout == Layout::transposed && shape.rank() > 1) std::swap(axes[0], axes[1]);
  if (layout == Layout::permuted && shape.rank() > 2) std::swap(axes[1], axes[2]);
  Dims strides = shape;
  std::int64_t step = layout == Layout::sparse ? 2 : 1;
  for (const int axis : axes) {
    strides[axis] = step;
    step *= shape[axis] + (layout == Layout::padded && axis == axes[0] ? 8 : 0);
  }
  return strides;
}

std::int64_t span_bytes(const TensorView& view) {
  if (view.numel() == 0) return 0;
  std::int64_t last = 0;
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    last += (view.shape[axis] - 1) * view.strides[axis];
  }
  return (last + 1) * element_size(view.dtype);
}

}  // namespace

StridedTensor::StridedTensor(DType dtype, const Dims& shape, Device device, Layout layout)
    : view_(nullptr, dtype, shape, strides_of(shape, layout), device),
      memory_(span_bytes(view_), device, layout == Layout::misaligned ? element_size(dtype) : 0) {
  if (layout == Layout::reversed && shape.rank() > 0 && view_.numel() > 0) {
    origin_ = (shape[0] - 1) * view_.strides[0];
    view_.strides[0] *= -1;
  }
  view_.data = static_cast<std::byte*>(memory_.data()) + origin_ * element_size(dtype);
}

std::int64_t StridedTensor::byte_offset(std::int64_t index) const {
  std::int64_t offset = origin_;
  for (int axis = view_.shape.rank() - 1; axis >= 0; --axis) {
    offset += index % view_.shape[axis] * view_.strides[axis];
    index /= view_.shape[axis];
  }
  return offset * element_size(view_.dtype);
}

reference::HostMatrix StridedTensor::fill_randomly(std::uint64_t seed) {
  reference::HostMatrix values = reference::random_matrix(view_.dtype, 1, view_.numel(), 1, seed);
  const std::int64_t size = element_size(view_.dtype);
  std::vector<std::uint8_t> bytes = memory_.read();
  for (std::int64_t i = 0; i < values.columns; ++i) {
    std::memcpy(&bytes[byte_offset(i)], &values.bytes[i * size], size);
  }
  memory_.write(bytes.data());
  return values;
}

reference::HostMatrix StridedTensor::read() const {
  return read_elements(memory_, {view_.dtype, 1, view_.numel()},
                       [this](std::int64_t index) { return byte_offset(index); });
}

std::int64_t broadcast_source(const Dims& shape, const Dims& whole, std::int64_t index) {
  std::int64_t source = 0;
  std::int64_t step = 1;
  for (int axis = -1; - axis <= shape.rank(); --axis) {
    source += index % whole[axis] % shape[axis] * step;
    index /= whole[axis];
    step *= shape[axis];
  }
  return source;
}

}  // namespace griffin::test
