#include "core/scratch.h"

#include "core/fail.h"
#include "core/gpu.h"

namespace griffin::core {
namespace {

void check_workspace(std::string_view operation, const Workspace& workspace, std::int64_t bytes,
                     Device device) {
  if (workspace.device != device) {
    fail(operation, "workspace is on {}, but the call runs on {}", to_string(workspace.device),
         to_string(device));
  }
  if (workspace.size < bytes) {
    fail(operation, "workspace has {} bytes, but the call needs {}", workspace.size, bytes);
  }
  if (reinterpret_cast<std::intptr_t>(workspace.data) % kBufferAlignment != 0) {
    fail(operation, "workspace is not aligned to {} bytes", kBufferAlignment);
  }
}

}  // namespace

Scratch::Scratch(std::string_view operation, std::int64_t bytes, Device device,
                 const Workspace& workspace, StreamView stream)
    : device_(device), stream_(stream) {
  if (bytes == 0) return;
  if (workspace.data != nullptr) {
    check_workspace(operation, workspace, bytes, device);
    data_ = workspace.data;
  } else if (device.is_cuda()) {
    data_ = gpu::borrow(operation, device, bytes, stream);
    from_pool_ = true;
  } else {
    host_memory_ = Buffer(bytes);
    data_ = host_memory_.data();
  }
}

Scratch::~Scratch() {
  if (from_pool_) gpu::give_back(device_, data_, stream_);
}

}  // namespace griffin::core
