#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "griffin/buffer.h"
#include "griffin/stream.h"

namespace griffin::core {

inline constexpr std::int64_t kBufferAlignment = 256;

/// One call's temporary memory: the caller's workspace if there is one, or else borrowed. On a GPU
/// it is freed in stream order, so the object may be destroyed before its kernels have run.
class Scratch {
 public:
  Scratch(std::string_view operation, std::int64_t bytes, Device device, const Workspace& workspace,
          StreamView stream);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(data_); }

 private:
  void* data_ = nullptr;
  std::unique_ptr<Buffer> host_memory_;
  Device device_;
  StreamView stream_;
  bool from_pool_ = false;
};

}  // namespace griffin::core
