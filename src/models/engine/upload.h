#pragma once

#include <cstdint>

#include "griffin/buffer.h"

namespace griffin::models {

/// An array that the host writes and a device reads. A GPU may read the source of an asynchronous
/// copy at any time until the stream gets past it, so this owns that source, in pinned memory.
/// On the CPU both sides are the same memory.
template <class Element>
class Upload {
 public:
  Upload(std::int64_t count, Device device)
      : device_(count * sizeof(Element), device),
        host_(device.is_cuda() ? Buffer::pinned(device_.size()) : Buffer()) {}

  /// Write to it only once the stream has finished the last `send`.
  Element* host() { return static_cast<Element*>((is_on_gpu() ? host_ : device_).data()); }
  Element* device() { return static_cast<Element*>(device_.data()); }

  void send(StreamView stream) {
    if (!is_on_gpu()) return;
    const Dims bytes{device_.size()};
    copy(host_.view(DType::uint8, bytes), device_.view(DType::uint8, bytes), stream);
  }

 private:
  [[nodiscard]] bool is_on_gpu() const { return device_.device().is_cuda(); }

  Buffer device_;
  Buffer host_;
};

}  // namespace griffin::models
