#pragma once

#include <gtest/gtest.h>
#include <tops/tops_runtime.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace griffin::gcu {

using Floats = std::vector<float>;

/// Floats in the GCU's global memory, or the model's.
class DeviceArray {
 public:
  DeviceArray(const float* values, std::size_t count) : count_(count) {
    EXPECT_EQ(topsMalloc(&data_, std::max<std::size_t>(bytes(), 1)), topsSuccess);
    if (count == 0) return;
    EXPECT_EQ(topsMemcpy(data_, values, bytes(), topsMemcpyHostToDevice), topsSuccess);
  }
  explicit DeviceArray(const Floats& values) : DeviceArray(values.data(), values.size()) {}
  /// An output, in which an element that nothing writes stays wrong.
  explicit DeviceArray(std::size_t count) : DeviceArray(Floats(count, NAN)) {}
  DeviceArray(const DeviceArray&) = delete;
  ~DeviceArray() { EXPECT_EQ(topsFree(data_), topsSuccess); }

  [[nodiscard]] float* data() const { return static_cast<float*>(data_); }
  [[nodiscard]] std::size_t bytes() const { return count_ * sizeof(float); }

  /// Fails the test if a launch has.
  [[nodiscard]] Floats read() const {
    EXPECT_EQ(topsDeviceSynchronize(), topsSuccess);
    EXPECT_EQ(topsGetLastError(), topsSuccess);
    Floats values(count_);
    if (count_ == 0) return values;
    EXPECT_EQ(topsMemcpy(values.data(), data_, bytes(), topsMemcpyDeviceToHost), topsSuccess);
    return values;
  }

 private:
  void* data_ = nullptr;
  std::size_t count_;
};

}  // namespace griffin::gcu
