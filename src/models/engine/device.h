/// What the engine asks of either kind of device.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/cpu.h"
#include "core/gpu.h"

namespace griffin::models {

inline std::int64_t free_memory_on(std::string_view operation, Device device) {
  return device.is_cpu() ? core::free_host_memory() : core::gpu::free_memory(operation, device);
}

/// If it is interrupted, the work stays queued.
inline void wait_for(std::string_view operation, const Stream& stream) {
  if (stream.device().is_cuda())
    core::gpu::synchronize_or_interrupt(operation, stream.device(), stream);
}

}  // namespace griffin::models
