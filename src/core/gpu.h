/// The CUDA runtime behind plain C++ types. `cuda/gpu.cpp` implements it in a CUDA build and
/// `no_gpu.cpp` in any other. Failures throw, naming `operation`.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "griffin/device.h"
#include "griffin/stream.h"

namespace griffin::core {

/// Guards calls into a CUDA back end with `if constexpr`, so that other builds need no stubs.
inline constexpr bool kCudaBuilt = GRIFFIN_WITH_CUDA != 0;

struct GpuInfo : DeviceInfo {
  std::int64_t shared_memory_per_block = 0;  ///< The most that a kernel can opt in to.
  std::int64_t l2_cache = 0;
};

struct GpuInventory {
  std::vector<GpuInfo> usable;
  std::string shortfall;  ///< Why there are none, or why some were passed over.
};

/// Asks the driver on first use. Without a driver it does not throw, and `shortfall` says so.
const GpuInventory& gpu_inventory();

/// Throws, with the reason, unless `device` is a GPU that Griffin can use.
const GpuInfo& require_gpu(std::string_view operation, Device device);

namespace gpu {

/// Makes `device` the calling thread's current one until further notice, and opens it.
void bind_thread(std::string_view operation, Device device);

std::int64_t free_memory(std::string_view operation, Device device);

void* allocate(std::string_view operation, Device device, std::int64_t bytes);
void release(Device device, void* data) noexcept;

void* allocate_pinned(std::string_view operation, std::int64_t bytes);
void release_pinned(void* data) noexcept;

/// Stream-ordered, from Griffin's own memory pool. On a GPU without pools, releasing synchronises.
void* allocate_async(std::string_view operation, Device device, std::int64_t bytes,
                     StreamView stream);
void release_async(Device device, void* data, StreamView stream) noexcept;

void copy(std::string_view operation, Device device, const void* source, void* destination,
          std::int64_t bytes, StreamView stream);

void* create_stream(std::string_view operation, Device device);
void destroy_stream(void* stream) noexcept;
void synchronize(std::string_view operation, Device device, StreamView stream);

/// The same, but it checks for interrupts. If it throws Interrupted, the work is still running.
void synchronize_or_interrupt(std::string_view operation, Device device, StreamView stream);

/// Whether work on `stream` is being captured in a CUDA graph instead of run.
bool is_capturing(std::string_view operation, Device device, StreamView stream);

/// Runs one-time set-up that allocates, or waits for a stream of its own. A graph capture would
/// otherwise forbid both, and the call that needs the set-up may be in one.
void outside_capture(std::string_view operation, Device device, const std::function<void()>& work);

}  // namespace gpu
}  // namespace griffin::core
