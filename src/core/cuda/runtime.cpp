#include "core/cuda/runtime.h"

#include <cstdio>

#include "core/fail.h"
#include "core/settings.h"

namespace griffin::core::cuda {
namespace {

ErrorCode code_of(cudaError_t result) {
  switch (result) {
    case cudaErrorMemoryAllocation:
      return ErrorCode::out_of_memory;
    case cudaErrorDevicesUnavailable:
    case cudaErrorInitializationError:
    case cudaErrorInsufficientDriver:
    case cudaErrorNoDevice:
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return ErrorCode::device_unavailable;
    default:
      return ErrorCode::device_failure;
  }
}

}  // namespace

void check(std::string_view operation, std::string_view action, cudaError_t result) {
  if (result == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());  // Reported here, so the caller's next check starts clean.
  fail(code_of(result), operation, "{} failed: {} ({})", action.substr(0, action.find('(')),
       cudaGetErrorString(result), cudaGetErrorName(result));
}

void warn_on_failure(std::string_view action, cudaError_t result) noexcept {
  // At exit the runtime may unload before static objects end, taking their resources with it.
  if (result == cudaSuccess || result == cudaErrorCudartUnloading) return;
  static_cast<void>(cudaGetLastError());
  std::fprintf(stderr, "griffin: warning: %.*s failed: %s\n", static_cast<int>(action.size()),
               action.data(), cudaGetErrorString(result));
}

void check_completion(std::string_view operation, std::string_view kernel, StreamView stream) {
  if (!settings().check) return;
  cudaStreamCaptureStatus capture{};
  GRIFFIN_CUDA_CHECK(operation, cudaStreamIsCapturing(native(stream), &capture));
  if (capture != cudaStreamCaptureStatusNone) return;
  check(operation, kernel, cudaStreamSynchronize(native(stream)));
}

}  // namespace griffin::core::cuda
