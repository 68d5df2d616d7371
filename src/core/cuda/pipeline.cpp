#include "core/cuda/pipeline.h"

#include "core/cuda/event.h"
#include "core/cuda/pipeline_schedule.h"
#include "core/cuda/runtime.h"
#include "core/cuda/staging_buffer.h"
#include "core/gpu.h"

namespace griffin::core::cuda {
namespace {

struct CudaGpu {
  using Scope = DeviceScope;
  using Event = cuda::Event;
  using Staging = StagingBuffer;
  using Stream = griffin::Stream;

  static void copy(std::string_view operation, Device device, const void* source, void* destination,
                   std::int64_t bytes, StreamView stream) {
    gpu::copy(operation, device, source, destination, bytes, stream);
  }

  static bool is_pinned(std::string_view operation, const void* address) {
    cudaPointerAttributes attributes{};
    GRIFFIN_CUDA_CHECK(operation, cudaPointerGetAttributes(&attributes, address));
    return attributes.type == cudaMemoryTypeHost;
  }

  static void synchronize(std::string_view operation, Device device, StreamView stream) {
    gpu::synchronize(operation, device, stream);
  }

  // These two run in a destructor, and only warn of a failure.

  static void drain(Device device, StreamView stream) noexcept {
    destroy_on(device, "cudaStreamSynchronize", cudaStreamSynchronize, native(stream));
  }

  static void queue_wipe(const Workspace& memory, StreamView stream) noexcept {
    using Arguments = std::pair<Workspace, StreamView>;
    const auto wipe = [](Arguments what) {
      return cudaMemsetAsync(what.first.data, 0, what.first.size, native(what.second));
    };
    destroy_on(memory.device, "cudaMemsetAsync", +wipe, Arguments(memory, stream));
  }
};

}  // namespace

PipelineTimes run_pipeline(const PipelineJob& job) { return Pipeline<CudaGpu>(job).run(); }

}  // namespace griffin::core::cuda
