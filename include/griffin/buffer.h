#pragma once

#include <cstdint>

#include "griffin/device.h"
#include "griffin/tensor.h"

namespace griffin {

/// Owns uninitialised memory, aligned to 256 bytes.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::int64_t bytes, Device device = Device::cpu());

  /// Page-locked host memory, which GPUs copy at the link's full rate. It needs a GPU, and opens
  /// the first one if none is open yet.
  static Buffer pinned(std::int64_t bytes);

  Buffer(Buffer&& other) noexcept;
  Buffer& operator=(Buffer&& other) noexcept;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  [[nodiscard]] void* data() { return data_; }
  [[nodiscard]] const void* data() const { return data_; }
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] Device device() const { return device_; }

  /// The start of the buffer as a contiguous tensor. Throws if it does not fit.
  [[nodiscard]] TensorView view(DType dtype, const Dims& shape);
  [[nodiscard]] ConstTensorView view(DType dtype, const Dims& shape) const;

 private:
  void swap(Buffer& other) noexcept;

  void* data_ = nullptr;
  std::int64_t size_ = 0;
  Device device_;
  bool pinned_ = false;
};

/// Scratch memory that the caller lends to one call, on the device that runs it and aligned to 256
/// bytes. Left empty, the call borrows from a stream-ordered pool instead.
struct Workspace {
  void* data = nullptr;
  std::int64_t size = 0;
  Device device;

  Workspace() = default;
  Workspace(void* data, std::int64_t size, Device device)
      : data(data), size(size), device(device) {}
  Workspace(Buffer& buffer) : Workspace(buffer.data(), buffer.size(), buffer.device()) {}
};

}  // namespace griffin
