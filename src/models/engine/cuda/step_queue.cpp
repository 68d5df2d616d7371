// The host queues each step before it waits for the one before, so the GPU stays busy. A step that
// only decodes is one CUDA graph, which is captured when its shape first occurs.
#include "models/engine/step_queue.h"

#include <array>
#include <map>
#include <thread>

#include "core/cuda/event.h"
#include "core/cuda/graph.h"
#include "core/cuda/runtime.h"
#include "core/gpu.h"
#include "core/interrupt.h"
#include "griffin/buffer.h"
#include "models/engine/cuda/transfer.h"

namespace griffin::models {
namespace {

using core::cuda::DeviceScope;
using core::cuda::Event;

constexpr std::int64_t kWordBytes = sizeof(std::int32_t);
constexpr std::int64_t kFirstInputBytes = 1 << 20;
constexpr std::size_t kMostGraphs = 128;

std::int32_t* words_of(Buffer& buffer) { return static_cast<std::int32_t*>(buffer.data()); }

class GpuStepQueue : public StepQueue {
 public:
  GpuStepQueue(const Stream& stream, std::int64_t max_outputs)
      : stream_(stream),
        slot_(kWordBytes, stream.device()),
        results_(kResultArrays * max_outputs * kWordBytes, stream.device()),
        host_results_{Buffer::pinned(results_.size()), Buffer::pinned(results_.size())} {
    GRIFFIN_CUDA_CHECK(kStep,
                       cudaMemsetAsync(slot_.data(), 0, kWordBytes, core::cuda::native(stream)));
    allocate_inputs(kFirstInputBytes);
  }

  [[nodiscard]] std::size_t depth() const override { return 2; }

  std::span<std::int32_t> stage(std::int64_t words) override {
    const bool is_short = words * kWordBytes > inputs_.size();
    if (is_short || has_abandoned_)
      core::gpu::synchronize_or_interrupt(kStep, stream_.device(), stream_);
    has_abandoned_ = false;
    if (is_short) allocate_inputs(2 * words * kWordBytes);
    return {words_of(host_inputs_[submitted_ % 2]), static_cast<std::size_t>(words)};
  }

  void submit(const StepArrays& arrays, const Work& work) override {
    const Transfer transfer{
        .host_inputs = {words_of(host_inputs_[0]), words_of(host_inputs_[1])},
        .host_results = {words_of(host_results_[0]), words_of(host_results_[1])},
        .slot = words_of(slot_),
        .inputs = words_of(inputs_),
        .results = words_of(results_),
        .input_words = arrays.size,
        .token_words = arrays.history.end,
        .result_words = kResultArrays * arrays.shape.outputs};
    const auto queue_step = [&] {
      on_device([&] { fetch_inputs(transfer, stream_); });
      work(transfer.inputs, words_of(results_));
      on_device([&] { send_results(transfer, stream_); });
    };
    if (arrays.shape.only_decodes()) {
      const core::InterruptScope::Inherit no_signal_handler_during_a_capture(nullptr);
      if (graphs_.size() == kMostGraphs) graphs_.clear();
      const auto graph = graphs_.try_emplace(arrays.shape, kStep, stream_, queue_step).first;
      on_device([&] { graph->second.replay(stream_); });
    } else {
      queue_step();
    }
    on_device([&] { done_[submitted_++ % 2].record(stream_); });
  }

  const std::int32_t* collect() override {
    // It spins, as cudaEventSynchronize does by default.
    while (!on_device([&] { return done_[collected_ % 2].is_reached(); })) {
      core::check_interrupt();
      std::this_thread::yield();
    }
    return words_of(host_results_[collected_++ % 2]);
  }

  void abandon() override {
    collected_ = submitted_;
    has_abandoned_ = true;
  }

  void forget_work() override { graphs_.clear(); }

 private:
  /// A check for an interrupt runs the caller's code, so it stays outside this.
  template <class Call>
  std::invoke_result_t<Call> on_device(const Call& call) const {
    const DeviceScope scope(kStep, stream_.device());
    return call();
  }

  void allocate_inputs(std::int64_t bytes) {
    forget_work();
    host_inputs_ = {Buffer::pinned(bytes), Buffer::pinned(bytes)};
    inputs_ = Buffer(bytes, stream_.device());
  }

  const Stream& stream_;
  Buffer slot_;
  Buffer inputs_;
  Buffer results_;
  std::array<Buffer, 2> host_inputs_;
  std::array<Buffer, 2> host_results_;
  std::array<Event, 2> done_{Event(kStep), Event(kStep)};
  std::map<StepShape, core::cuda::Graph> graphs_;
  std::int64_t submitted_ = 0;
  std::int64_t collected_ = 0;
  bool has_abandoned_ = false;  ///< A step that may still read the pinned memory.
};

}  // namespace

std::unique_ptr<StepQueue> make_gpu_step_queue(const Stream& stream, std::int64_t max_outputs) {
  const DeviceScope scope(kStep, stream.device());
  return std::make_unique<GpuStepQueue>(stream, max_outputs);
}

}  // namespace griffin::models
