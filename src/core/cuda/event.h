#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "core/cuda/runtime.h"

namespace griffin::core::cuda {

/// A point in a stream's work, on the current device: to wait for, or to time.
class Event {
 public:
  explicit Event(std::string_view operation) : operation_(operation) {
    GRIFFIN_CUDA_CHECK(operation_, cudaEventCreate(&event_));
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { warn_on_failure("cudaEventDestroy", cudaEventDestroy(event_)); }

  void record(StreamView stream) {
    GRIFFIN_CUDA_CHECK(operation_, cudaEventRecord(event_, native(stream)));
  }

  /// Holds back the work queued on `stream` from now on, until this point is reached.
  void hold(StreamView stream) const {
    GRIFFIN_CUDA_CHECK(operation_, cudaStreamWaitEvent(native(stream), event_));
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
