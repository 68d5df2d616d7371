#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "griffin/stream.h"
#include "models/engine/step_arrays.h"

namespace griffin::models {

/// The operation that errors name while a step runs.
inline constexpr std::string_view kStep = "step";

/// A step's results are the three arrays of StepResults, each as long as its shape's outputs.
inline constexpr std::int64_t kResultArrays = 3;

/// Takes steps to a device, and their results back.
class StepQueue {
 public:
  /// Queues a step's kernels. Both pointers are on the device.
  using Work = std::function<void(const std::int32_t* inputs, std::int32_t* results)>;

  virtual ~StepQueue() = default;

  /// How many steps may be in flight.
  [[nodiscard]] virtual std::size_t depth() const = 0;

  /// Host memory for the next step's inputs.
  virtual std::span<std::int32_t> stage(std::int64_t words) = 0;

  /// For a step that only decodes, an earlier `work` of the same shape may stand in for this one.
  virtual void submit(const StepArrays& arrays, const Work& work) = 0;

  /// Waits for the oldest step. Its results stay on the host until the next `submit`.
  virtual const std::int32_t* collect() = 0;

  /// Gives up the steps in flight, without waiting for them.
  virtual void abandon() {}

  /// Memory that earlier work used is about to move.
  virtual void forget_work() {}
};

/// The stream must outlive it.
std::unique_ptr<StepQueue> make_step_queue(const Stream& stream, std::int64_t max_outputs);

/// Only a CUDA build has it.
std::unique_ptr<StepQueue> make_gpu_step_queue(const Stream& stream, std::int64_t max_outputs);

}  // namespace griffin::models
