// A build without CUDA: there are no GPUs, so whatever needs one fails and nothing needs releasing.
#include "core/fail.h"
#include "core/gpu.h"

namespace griffin::core {

const GpuInventory& gpu_inventory() {
  static const GpuInventory none{.usable = {},
                                 .shortfall = "this build has no CUDA; rebuild with CUDA=on"};
  return none;
}

namespace gpu {
namespace {

[[noreturn]] void refuse(std::string_view operation) {
  fail(ErrorCode::device_unavailable, operation, "no GPU is available: {}",
       gpu_inventory().shortfall);
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter)
void bind_thread(std::string_view operation, Device) { refuse(operation); }
std::int64_t free_memory(std::string_view operation, Device) { refuse(operation); }
void* allocate(std::string_view operation, Device, std::int64_t) { refuse(operation); }
void* allocate_pinned(std::string_view operation, std::int64_t) { refuse(operation); }
void* allocate_async(std::string_view operation, Device, std::int64_t, StreamView) {
  refuse(operation);
}
void* create_stream(std::string_view operation, Device) { refuse(operation); }
void synchronize(std::string_view operation, Device, StreamView) { refuse(operation); }
void synchronize_or_interrupt(std::string_view operation, Device, StreamView) { refuse(operation); }
bool is_capturing(std::string_view operation, Device, StreamView) { refuse(operation); }
void outside_capture(std::string_view operation, Device, const std::function<void()>&) {
  refuse(operation);
}
void copy(std::string_view operation, Device, const void*, void*, std::int64_t, StreamView) {
  refuse(operation);
}

void release(Device, void*) noexcept {}
void release_pinned(void*) noexcept {}
void release_async(Device, void*, StreamView) noexcept {}
void destroy_stream(void*) noexcept {}
// NOLINTEND(readability-named-parameter)

}  // namespace gpu
}  // namespace griffin::core
