/// Checked use of the CUDA runtime, for the CUDA back ends.
#pragma once

#include <cuda_runtime_api.h>

#include <exception>
#include <string_view>

#include "griffin/device.h"
#include "griffin/stream.h"

namespace griffin::core::cuda {

/// Throws "operation: action failed: CUDA's reason" unless `result` is success.
void check(std::string_view operation, std::string_view action, cudaError_t result);

/// For destructors, which cannot throw: prints the failure instead.
void warn_on_failure(std::string_view action, cudaError_t result) noexcept;

inline cudaStream_t native(StreamView stream) { return static_cast<cudaStream_t>(stream.handle()); }

/// Makes a GPU current for a scope, and then restores the caller's. It opens no other GPU.
class DeviceScope {
 public:
  DeviceScope(std::string_view operation, Device device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  bool pushed_ = false;
};

/// A GPU whose primary context is active, or else the first. It serves calls that need a context
/// but not a particular one, such as pinning host memory.
Device any_open_gpu(std::string_view operation);

/// For destructors: calls `destroy(handle)` on `device`, and only warns of a failure. If `device`
/// is the CPU, any open GPU serves. With no context current, CUDA would open GPU 0 for the call.
template <class Handle>
void destroy_on(Device device, std::string_view action, cudaError_t (*destroy)(Handle),
                Handle handle) noexcept {
  try {
    const DeviceScope scope(action, device.is_cuda() ? device : any_open_gpu(action));
    warn_on_failure(action, destroy(handle));
  } catch (const std::exception&) {
    // The driver has shut down, at exit, and has freed everything.
  }
}

/// Under GRIFFIN_CHECK=1, waits for `stream` so that a fault is blamed on `kernel`.
void check_completion(std::string_view operation, std::string_view kernel, StreamView stream);

}  // namespace griffin::core::cuda

/// Checks a CUDA runtime call, naming it as it is written.
#define GRIFFIN_CUDA_CHECK(operation, call) ::griffin::core::cuda::check(operation, #call, call)
