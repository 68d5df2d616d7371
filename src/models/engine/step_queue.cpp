#include "models/engine/step_queue.h"

#include <vector>

#include "core/gpu.h"

namespace griffin::models {
namespace {

/// A step is done when it has been submitted, so no token is ever pending.
class CpuStepQueue : public StepQueue {
 public:
  explicit CpuStepQueue(std::int64_t max_outputs) : results_(kResultArrays * max_outputs) {}

  [[nodiscard]] std::size_t depth() const override { return 1; }

  std::span<std::int32_t> stage(std::int64_t words) override {
    inputs_.resize(words);
    return inputs_;
  }

  void submit(const StepArrays& /*arrays*/, const Work& work) override {
    work(inputs_.data(), results_.data());
  }

  const std::int32_t* collect() override { return results_.data(); }

 private:
  std::vector<std::int32_t> inputs_;
  std::vector<std::int32_t> results_;
};

}  // namespace

std::unique_ptr<StepQueue> make_step_queue(const Stream& stream, std::int64_t max_outputs) {
  if constexpr (core::kCudaBuilt) {
    if (stream.device().is_cuda()) return make_gpu_step_queue(stream, max_outputs);
  }
  return std::make_unique<CpuStepQueue>(max_outputs);
}

}  // namespace griffin::models
