#include "core/cuda/runtime.h"

#include <cstdio>

#include "core/fail.h"
#include "core/gpu.h"
#include "core/settings.h"

namespace griffin::core::cuda {

void check(std::string_view operation, std::string_view action, cudaError_t result) {
  if (result == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());  // Reported here, so the caller's next check starts clean.
  fail(operation, "{} failed: {} ({})", action.substr(0, action.find('(')),
       cudaGetErrorString(result), cudaGetErrorName(result));
}

void warn_on_failure(std::string_view action, cudaError_t result) noexcept {
  // At exit the runtime may unload before static objects end, taking their resources with it.
  if (result == cudaSuccess || result == cudaErrorCudartUnloading) return;
  static_cast<void>(cudaGetLastError());
  std::fprintf(stderr, "griffin: warning: %.*s failed: %s\n", static_cast<int>(action.size()),
               action.data(), cudaGetErrorString(result));
}

DeviceScope::DeviceScope(std::string_view operation, Device device) {
  require_gpu(operation, device);
  int current = 0;
  GRIFFIN_CUDA_CHECK(operation, cudaGetDevice(&current));
  // Even for the current device: it binds the context to a thread that has not used CUDA yet.
  GRIFFIN_CUDA_CHECK(operation, cudaSetDevice(device.index()));
  if (current != device.index()) previous_ = current;
}

DeviceScope::~DeviceScope() {
  if (previous_ != kUnchanged) warn_on_failure("cudaSetDevice", cudaSetDevice(previous_));
}

void check_completion(std::string_view operation, std::string_view kernel, StreamView stream) {
  if (!settings().check) return;
  cudaStreamCaptureStatus capture{};
  GRIFFIN_CUDA_CHECK(operation, cudaStreamIsCapturing(native(stream), &capture));
  if (capture != cudaStreamCaptureStatusNone) return;
  check(operation, kernel, cudaStreamSynchronize(native(stream)));
}

}  // namespace griffin::core::cuda
