/// What the runtime asks of CUDA, in plain C++ types. `cuda/gpu.cpp` answers in a CUDA build and
/// `no_gpu.cpp` in any other. Failures throw, naming `operation`.
#pragma once

#include <cstdint>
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

/// Asks the driver on first use. A missing driver is no failure: it is the shortfall.
const GpuInventory& gpu_inventory();

/// Throws, with the reason, unless `device` is a GPU that Griffin can use.
const GpuInfo& require_gpu(std::string_view operation, Device device);

namespace gpu {

/// Makes `device` the calling thread's current one for good. Otherwise each call ends by going back
/// to GPU 0, which opens that GPU too.
void bind_thread(std::string_view operation, Device device);

std::int64_t free_memory(std::string_view operation, Device device);

void* allocate(std::string_view operation, Device device, std::int64_t bytes);
void release(Device device, void* data) noexcept;

void* allocate_pinned(std::string_view operation, std::int64_t bytes);
void release_pinned(void* data) noexcept;

/// From a stream-ordered pool: neither call waits for the GPU.
void* borrow(std::string_view operation, Device device, std::int64_t bytes, StreamView stream);
void give_back(Device device, void* data, StreamView stream) noexcept;

void copy(std::string_view operation, Device device, const void* source, void* destination,
          std::int64_t bytes, StreamView stream);

void* create_stream(std::string_view operation, Device device);
void destroy_stream(void* stream) noexcept;
void synchronize(std::string_view operation, Device device, StreamView stream);

/// Whether work on `stream` is being recorded into a graph instead of run.
bool is_capturing(std::string_view operation, Device device, StreamView stream);

}  // namespace gpu
}  // namespace griffin::core
