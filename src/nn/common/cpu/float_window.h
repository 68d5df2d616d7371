#pragma once

#include <cstdint>
#include <vector>

#include "nn/common/cpu/convert.h"

namespace griffin::nn::cpu {

/// Shows up to `capacity` elements of any type to kernels that know only float32: where they lie if
/// they are float32 already, and otherwise through a buffer.
class FloatWindow {
 public:
  FloatWindow(DType dtype, std::int64_t capacity)
      : dtype_(dtype), buffer_(dtype == DType::float32 ? 0 : capacity) {}

  const float* read(const void* elements, std::int64_t count) {
    if (dtype_ == DType::float32 || elements == nullptr) return static_cast<const float*>(elements);
    convert_to_floats(elements, dtype_, count, buffer_.data());
    return buffer_.data();
  }

  /// Calls `compute(floats)` for the values of `elements`. It may get what `read` last returned.
  template <class Compute>
  void write(void* elements, std::int64_t count, const Compute& compute) {
    if (dtype_ == DType::float32) return compute(static_cast<float*>(elements));
    compute(buffer_.data());
    convert_from_floats(buffer_.data(), count, dtype_, elements);
  }

 private:
  DType dtype_;
  std::vector<float> buffer_;
};

}  // namespace griffin::nn::cpu
