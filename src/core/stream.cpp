#include "griffin/stream.h"

#include "core/gpu.h"

namespace griffin {

Stream::Stream(Device device)
    : device_(device),
      handle_(device.is_cuda() ? core::gpu::create_stream("Stream", device) : nullptr,
              core::gpu::destroy_stream) {}

void Stream::synchronize() const { griffin::synchronize(device_, *this); }

void synchronize(Device device, StreamView stream) {
  if (device.is_cuda()) core::gpu::synchronize("synchronize", device, stream);
}

}  // namespace griffin
