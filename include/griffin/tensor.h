#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <type_traits>

#include "griffin/device.h"
#include "griffin/dtype.h"
#include "griffin/stream.h"

namespace griffin {

/// A shape or its strides, outermost dimension first.
class Dims {
 public:
  static constexpr int kMaxRank = 8;

  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values)
      : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const std::int64_t> values);

  [[nodiscard]] int rank() const { return rank_; }

  /// A negative axis counts from the end. Throws if there is no such axis.
  std::int64_t operator[](int axis) const { return values_[position(axis)]; }
  std::int64_t& operator[](int axis) { return values_[position(axis)]; }

  [[nodiscard]] const std::int64_t* begin() const { return values_.data(); }
  [[nodiscard]] const std::int64_t* end() const { return values_.data() + rank_; }

  friend bool operator==(const Dims&, const Dims&) = default;

 private:
  [[nodiscard]] std::size_t position(int axis) const {
    if (axis < -rank_ || axis >= rank_) reject(axis);
    return static_cast<std::size_t>(axis < 0 ? axis + rank_ : axis);
  }
  [[noreturn]] void reject(int axis) const;

  std::array<std::int64_t, kMaxRank> values_{};
  int rank_ = 0;
};

/// As in "[512, 4096]".
std::string to_string(const Dims& dims);

/// The strides of a row-major tensor with no gaps.
Dims contiguous_strides(const Dims& shape);

/// Describes memory that somebody else owns. Strides count elements, as PyTorch's do.
/// Use it through `TensorView` and `ConstTensorView`.
template <class Void>
struct BasicTensorView {
  Void* data = nullptr;
  DType dtype = DType::float32;
  Dims shape;
  Dims strides;
  Device device;

  BasicTensorView(Void* data, DType dtype, const Dims& shape, Device device = Device::cpu())
      : BasicTensorView(data, dtype, shape, contiguous_strides(shape), device) {}

  BasicTensorView(Void* data, DType dtype, const Dims& shape, const Dims& strides, Device device)
      : data(data), dtype(dtype), shape(shape), strides(strides), device(device) {}

  template <class Other>
  BasicTensorView(const BasicTensorView<Other>& other,
                  std::enable_if_t<std::is_convertible_v<Other*, Void*>, int> /*adds_const*/ = 0)
      : BasicTensorView(other.data, other.dtype, other.shape, other.strides, other.device) {}

  /// The number of elements.
  [[nodiscard]] std::int64_t numel() const {
    std::int64_t count = 1;
    for (const std::int64_t extent : shape) count *= extent;
    return count;
  }

  [[nodiscard]] bool is_contiguous() const {
    std::int64_t expected = 1;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      if (shape[axis] != 1 && strides[axis] != expected) return numel() == 0;
      expected *= shape[axis];
    }
    return true;
  }
};

using TensorView = BasicTensorView<void>;
using ConstTensorView = BasicTensorView<const void>;

/// Copies between contiguous tensors of one shape and type, on any two devices. A copy that
/// involves a GPU is queued on `stream`: synchronise before the host reads its result.
void copy(const ConstTensorView& source, const TensorView& destination, StreamView stream = {});

}  // namespace griffin
