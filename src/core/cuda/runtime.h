/// Checked use of the CUDA runtime, for the CUDA back ends.
#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "griffin/device.h"
#include "griffin/stream.h"

namespace griffin::core::cuda {

/// Throws "operation: action failed: CUDA's reason" unless `result` is success.
void check(std::string_view operation, std::string_view action, cudaError_t result);

/// For destructors, which cannot throw: prints the failure instead.
void warn_on_failure(std::string_view action, cudaError_t result) noexcept;

inline cudaStream_t native(StreamView stream) { return static_cast<cudaStream_t>(stream.handle()); }

/// Makes a GPU current for a scope, and then restores the caller's.
class DeviceScope {
 public:
  DeviceScope(std::string_view operation, Device device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  static constexpr int kUnchanged = -1;
  int previous_ = kUnchanged;
};

/// Under GRIFFIN_CHECK=1, waits for `stream` so that a fault is blamed on `kernel`.
void check_completion(std::string_view operation, std::string_view kernel, StreamView stream);

}  // namespace griffin::core::cuda

/// Checks a CUDA runtime call, naming it as it is written.
#define GRIFFIN_CUDA_CHECK(operation, call) ::griffin::core::cuda::check(operation, #call, call)
