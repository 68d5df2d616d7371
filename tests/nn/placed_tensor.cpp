#include "nn/placed_tensor.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

namespace griffin::test {
namespace {

using reference::HostMatrix;

std::int64_t row_span(const HostMatrix& values, const Placement& placement) {
  return values.columns * placement.column_step + placement.row_gap;
}

}  // namespace

PlacedTensor::PlacedTensor(const HostMatrix& values, Device device, const Placement& placement)
    : memory_(values.rows * row_span(values, placement) * element_size(values.dtype), device,
              placement.misalignment * element_size(values.dtype)),
      view_(memory_.view(values.dtype, {values.rows, values.columns})) {
  const std::int64_t size = element_size(values.dtype);
  view_.strides = placement.transposed ? Dims{1, values.rows}
                                       : Dims{row_span(values, placement), placement.column_step};
  if (placement.reversed) {
    origin_ = (values.rows - 1) * view_.strides[0];
    view_.strides[0] *= -1;
    view_.data = static_cast<std::byte*>(view_.data) + origin_ * size;
  }
  std::vector<std::uint8_t> bytes = memory_.read();
  for (std::int64_t i = 0; i < values.rows * values.columns; ++i) {
    std::memcpy(&bytes[byte_offset(i)], &values.bytes[i * size], size);
  }
  memory_.write(bytes.data());
}

PlacedTensor PlacedTensor::output(DType dtype, std::int64_t rows, std::int64_t columns,
                                  Device device, const Placement& placement) {
  HostMatrix poison{dtype, rows, columns};
  std::ranges::fill(poison.bytes, std::byte{GuardedBuffer::kPoison});
  return {poison, device, placement};
}

HostMatrix read_elements(const GuardedBuffer& memory, HostMatrix values,
                         const std::function<std::int64_t(std::int64_t)>& byte_offset) {
  const std::int64_t size = element_size(values.dtype);
  std::vector<std::uint8_t> bytes = memory.read();
  for (std::int64_t i = 0; i < values.rows * values.columns; ++i) {
    std::uint8_t* element = &bytes[byte_offset(i)];
    std::memcpy(&values.bytes[i * size], element, size);
    std::memset(element, GuardedBuffer::kPoison, size);
  }
  EXPECT_EQ(std::ranges::count(bytes, GuardedBuffer::kPoison), std::ssize(bytes))
      << "written between the elements";
  return values;
}

HostMatrix PlacedTensor::read() const {
  return read_elements(memory_, {view_.dtype, view_.shape[0], view_.shape[1]},
                       [this](std::int64_t index) { return byte_offset(index); });
}

std::int64_t PlacedTensor::byte_offset(std::int64_t index) const {
  const std::int64_t columns = view_.shape[1];
  return (origin_ + index / columns * view_.strides[0] + index % columns * view_.strides[1]) *
         element_size(view_.dtype);
}

}  // namespace griffin::test
