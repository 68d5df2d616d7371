#include "core/scratch.h"

#include <atomic>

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

/// One host block is cached between calls, since faulting in fresh pages takes longer than a
/// decoding step.
std::atomic<Buffer*> spare = nullptr;
constexpr std::int64_t kLargestSpare = 64 << 20;

std::unique_ptr<Buffer> borrow_on_host(std::int64_t bytes) {
  std::unique_ptr<Buffer> memory(bytes <= kLargestSpare ? spare.exchange(nullptr) : nullptr);
  if (memory && memory->size() >= bytes) return memory;
  memory.reset();
  return std::make_unique<Buffer>(bytes);
}

/// Caches `memory`, unless the block that is cached already is larger.
void give_back_on_host(std::unique_ptr<Buffer> memory) {
  if (memory->size() > kLargestSpare) return;
  std::unique_ptr<Buffer> other(spare.exchange(nullptr));
  if (other && other->size() > memory->size()) memory.swap(other);
  other.reset(spare.exchange(memory.release()));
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
    data_ = gpu::allocate_async(operation, device, bytes, stream);
    from_pool_ = true;
  } else {
    host_memory_ = borrow_on_host(bytes);
    data_ = host_memory_->data();
  }
}

Scratch::~Scratch() {
  if (from_pool_) gpu::release_async(device_, data_, stream_);
  if (host_memory_) give_back_on_host(std::move(host_memory_));
}

}  // namespace griffin::core
