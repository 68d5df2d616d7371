#pragma once

#include <cstdint>
#include <deque>
#include <memory>

#include "models/engine/scheduler.h"
#include "models/engine/step_queue.h"
#include "models/run/forward.h"

namespace griffin::models {

/// A GPU's kernels want 16 tokens. The CPU is as fast with one, and then shares a prefix to its
/// end.
constexpr std::int64_t block_size_on(Device device) {
  return device.is_cpu() ? 1 : kLargestBlockSize;
}

/// Runs a decoder on the steps that its scheduler makes. It owns the KV cache and the activations.
/// The weights, the info and the stream must outlive it.
class Runner {
 public:
  Runner(const Weights& weights, Types types, const ModelInfo& info, const LoadOptions& options,
         const Stream& stream);

  [[nodiscard]] Scheduler& scheduler() { return scheduler_; }
  [[nodiscard]] CacheUsage usage();

  /// Delivers one step, if there is any work. A GPU may be left running the next. If it throws, the
  /// next call goes on from the last step that was delivered.
  void step();

 private:
  struct InFlight {
    Step step;
    std::int64_t outputs;  ///< With those that pad it.
  };

  /// Returns false if there is nothing to run.
  bool submit_next();
  void run(const Step& step, const StepArrays& arrays, const std::int32_t* inputs,
           std::int32_t* results);
  void keep_logits(const Step& step, core::Range rows, const ConstTensorView& logits);
  std::int64_t grow_cache(std::int64_t least_blocks);

  const Weights& weights_;
  const ModelInfo& info_;
  const Stream& stream_;
  Activations activations_;
  KvCache cache_;
  std::int64_t block_bytes_;
  std::unique_ptr<StepQueue> queue_;
  Scheduler scheduler_;
  std::deque<InFlight> in_flight_;
  Buffer downloaded_;  ///< Logits on their way from a GPU.
};

}  // namespace griffin::models
