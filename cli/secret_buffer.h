#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/cpu.h"
#include "core/gpu.h"
#include "griffin/buffer.h"

namespace griffin::cli {

/// Host memory that can grow, and is wiped before it is released.
class SecretBuffer {
 public:
  SecretBuffer() = default;
  SecretBuffer(const SecretBuffer&) = delete;
  SecretBuffer& operator=(const SecretBuffer&) = delete;
  ~SecretBuffer() { core::wipe(memory_.data(), memory_.size()); }

  /// Makes room for `bytes`, pinned if `device` is a GPU. Only the first `kept` bytes are
  /// preserved.
  void reserve(std::int64_t bytes, Device device = Device::cpu(), std::int64_t kept = 0) {
    if (bytes <= memory_.size() && (pinned_ || device.is_cpu())) return;
    // Batches differ a little in size, and pinning is slow: leave room for the next one.
    bytes = std::max(bytes + bytes / 16, memory_.size() + memory_.size() / 2);
    if (device.is_cuda()) core::gpu::bind_thread("pinning memory", device);
    Buffer larger = device.is_cuda() ? Buffer::pinned(bytes) : Buffer(bytes);
    std::copy_n(data(), kept, static_cast<std::uint8_t*>(larger.data()));
    core::wipe(memory_.data(), memory_.size());
    memory_ = std::move(larger);
    pinned_ = device.is_cuda();
  }

  [[nodiscard]] std::uint8_t* data() { return static_cast<std::uint8_t*>(memory_.data()); }
  [[nodiscard]] const std::uint8_t* data() const {
    return static_cast<const std::uint8_t*>(memory_.data());
  }
  [[nodiscard]] char* text() { return static_cast<char*>(memory_.data()); }
  [[nodiscard]] const char* text() const { return static_cast<const char*>(memory_.data()); }
  [[nodiscard]] std::span<char> chars(std::int64_t start, std::int64_t size) {
    return {text() + start, static_cast<std::size_t>(size)};
  }

 private:
  Buffer memory_;
  bool pinned_ = false;
};

}  // namespace griffin::cli
