#include "support/guarded_buffer.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace griffin::test {
namespace {

constexpr std::int64_t kGuardBytes = 1024;

void copy_now(const ConstTensorView& source, const TensorView& destination, Device device) {
  copy(source, destination);
  synchronize(device);
}

}  // namespace

GuardedBuffer::GuardedBuffer(std::int64_t bytes, Device device, std::int64_t misalignment)
    : bytes_(bytes),
      start_(kGuardBytes + misalignment),
      memory_(start_ + bytes + kGuardBytes, device) {
  const Dims whole{memory_.size()};
  const std::vector<std::uint8_t> poison(memory_.size(), kPoison);
  copy_now({poison.data(), DType::uint8, whole}, memory_.view(DType::uint8, whole), device);
}

void GuardedBuffer::write(const void* source) {
  copy_now({source, DType::uint8, {bytes_}}, view(DType::uint8, {bytes_}), memory_.device());
}

void GuardedBuffer::read_into(void* destination) const {
  const Dims whole{memory_.size()};
  std::vector<std::uint8_t> bytes(memory_.size());
  copy_now(memory_.view(DType::uint8, whole), {bytes.data(), DType::uint8, whole},
           memory_.device());
  const auto begin = bytes.begin() + start_;
  const auto end = begin + bytes_;
  EXPECT_EQ(std::count(bytes.begin(), begin, kPoison), start_) << "written before the buffer";
  EXPECT_EQ(std::count(end, bytes.end(), kPoison), kGuardBytes) << "written after the buffer";
  std::copy(begin, end, static_cast<std::uint8_t*>(destination));
}

}  // namespace griffin::test
