#pragma once

#include <memory>

#include "griffin/device.h"

namespace griffin {

/// A borrowed CUDA stream: a `cudaStream_t` converts to one, and the default is CUDA's default
/// stream. Work on the CPU ignores it and is complete when the call returns.
class StreamView {
 public:
  constexpr StreamView(void* handle = nullptr) : handle_(handle) {}

  [[nodiscard]] constexpr void* handle() const { return handle_; }

 private:
  void* handle_;
};

/// Owns a queue of work that runs in order, independently of the default stream.
class Stream {
 public:
  explicit Stream(Device device);

  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] void* handle() const { return handle_.get(); }
  operator StreamView() const { return handle(); }

  /// Waits for the queued work, and throws if any of it failed.
  void synchronize() const;

 private:
  Device device_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

/// Waits for the work queued on a borrowed stream, and throws if any of it failed.
void synchronize(Device device, StreamView stream = {});

}  // namespace griffin
