#pragma once

#include <cstdint>
#include <vector>

#include "griffin/buffer.h"

namespace griffin::test {

/// Memory on any device that starts out poisoned, between guards that show a stray write.
/// Poison is bytes of 0xff: NaN in every floating-point type, and no valid key or status.
class GuardedBuffer {
 public:
  static constexpr std::uint8_t kPoison = 0xff;

  /// `misalignment` moves the start that many bytes past an aligned address.
  GuardedBuffer(std::int64_t bytes, Device device, std::int64_t misalignment = 0);

  template <class T>
  GuardedBuffer(const std::vector<T>& values, Device device, std::int64_t misalignment = 0)
      : GuardedBuffer(static_cast<std::int64_t>(values.size() * sizeof(T)), device, misalignment) {
    write(values.data());
  }

  [[nodiscard]] void* data() { return static_cast<std::uint8_t*>(memory_.data()) + start_; }
  [[nodiscard]] TensorView view(DType dtype, const Dims& shape) {
    return {data(), dtype, shape, memory_.device()};
  }

  /// Replaces the whole contents.
  void write(const void* source);

  /// The contents, once the default stream is idle. Fails the test if a guard has changed.
  template <class T = std::uint8_t>
  [[nodiscard]] std::vector<T> read() const {
    std::vector<T> values(bytes_ / sizeof(T));
    read_into(values.data());
    return values;
  }

 private:
  void read_into(void* destination) const;

  std::int64_t bytes_;
  std::int64_t start_;
  Buffer memory_;
};

}  // namespace griffin::test
