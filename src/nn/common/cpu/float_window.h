#pragma once

#include <cstdint>
#include <memory>

#include "nn/common/cpu/convert.h"
#include "nn/common/cpu/interrupts.h"

namespace griffin::nn::cpu {

/// Left uninitialised, since zeroing gigabytes could not be interrupted. Null for a count of 0.
template <class Value>
std::unique_ptr<Value[]> make_row_buffer(std::int64_t count) {
  return count == 0 ? nullptr : std::make_unique_for_overwrite<Value[]>(count);
}

/// Shows up to `capacity` elements of any type to kernels that know only float32: in place if
/// they are float32 already, and otherwise through a buffer. No count is zero.
class FloatWindow {
 public:
  FloatWindow(DType dtype, std::int64_t capacity)
      : dtype_(dtype),
        buffer_(make_row_buffer<float>(dtype == DType::float32 ? 0 : capacity)),
        converter_(buffer_ ? converter_for(dtype) : Converter{}) {}

  const float* read(const void* elements, std::int64_t count) {
    if (dtype_ == DType::float32 || elements == nullptr) return static_cast<const float*>(elements);
    for (const core::Range slice : Slices({0, count})) {
      converter_.to_floats(static_cast<const std::byte*>(elements) + offset_of(slice), slice.size(),
                           &buffer_[slice.begin]);
    }
    return buffer_.get();
  }

  /// Calls `compute(floats)` for the values of `elements`. It may get what `read` last returned.
  template <class Compute>
  void write(void* elements, std::int64_t count, const Compute& compute) {
    if (dtype_ == DType::float32) return compute(static_cast<float*>(elements));
    compute(buffer_.get());
    for (const core::Range slice : Slices({0, count})) {
      converter_.from_floats(&buffer_[slice.begin], slice.size(),
                             static_cast<std::byte*>(elements) + offset_of(slice));
    }
  }

 private:
  [[nodiscard]] std::int64_t offset_of(core::Range slice) const {
    return slice.begin * element_size(dtype_);
  }

  DType dtype_;
  std::unique_ptr<float[]> buffer_;
  Converter converter_;
};

}  // namespace griffin::nn::cpu
