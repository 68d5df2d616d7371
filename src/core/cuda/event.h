#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "core/cuda/runtime.h"

namespace griffin::core::cuda {

/// A CUDA event on the current device. Use it inside a DeviceScope; it may end outside one.
class Event {
 public:
  explicit Event(std::string_view operation) : operation_(operation) {
    GRIFFIN_CUDA_CHECK(operation_, cudaEventCreate(&event_));
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { destroy_on(Device::cpu(), "cudaEventDestroy", cudaEventDestroy, event_); }

  void record(StreamView stream) {
    GRIFFIN_CUDA_CHECK(operation_, cudaEventRecord(event_, native(stream)));
  }

  /// cudaStreamWaitEvent: later work on `stream` waits for this event.
  void wait(StreamView stream) const {
    GRIFFIN_CUDA_CHECK(operation_, cudaStreamWaitEvent(native(stream), event_));
  }

  /// Whether the work before the last `record` has ended.
  [[nodiscard]] bool is_reached() const {
    const cudaError_t status = cudaEventQuery(event_);
    if (status == cudaErrorNotReady) {
      static_cast<void>(cudaGetLastError());
      return false;
    }
    check(operation_, "cudaEventQuery", status);
    return true;
  }

  void synchronize() const { GRIFFIN_CUDA_CHECK(operation_, cudaEventSynchronize(event_)); }

  /// Both events must have been reached.
  [[nodiscard]] double seconds_since(const Event& start) const {
    float milliseconds = 0;
    GRIFFIN_CUDA_CHECK(operation_, cudaEventElapsedTime(&milliseconds, start.event_, event_));
    return milliseconds * 1e-3;
  }

 private:
  std::string_view operation_;
  cudaEvent_t event_ = nullptr;
};

}  // namespace griffin::core::cuda
