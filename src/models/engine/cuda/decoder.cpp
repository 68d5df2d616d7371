// A decode step is one CUDA graph, whose last kernel samples a token and writes the next step's
// inputs. The host launches each step before it waits for the one before, so the GPU stays busy.
#include "models/engine/decoder.h"

#include <array>

#include "core/cuda/event.h"
#include "core/cuda/graph.h"
#include "core/cuda/runtime.h"
#include "models/engine/cuda/sample.h"

namespace griffin::models {
namespace {

using core::cuda::DeviceScope;
using core::cuda::Event;

class GpuDecoder : public Decoder {
 public:
  explicit GpuDecoder(Runner& runner)
      : runner_(runner),
        stream_(runner.stream()),
        sampling_(1, stream_.device()),
        results_(Buffer::pinned(2 * sizeof(Token))),
        step_(kGenerate, stream_, [this] { queue_sample(runner_.decode_step()); }) {}

  void start(const ConstTensorView& hidden_state, const Sampling& sampling,
             std::int64_t length) override {
    *sampling_.host() = sampling;
    position_ = length;
    {
      const DeviceScope scope(kGenerate, stream_.device());
      sampling_.send(stream_);
      queue_sample(hidden_state);
      sampled_[position_ % 2].record(stream_);
    }
    runner_.wait(kGenerate);  // The prefill may be long, and `next` cannot be interrupted.
  }

  Token next(bool may_follow) override {
    const DeviceScope scope(kGenerate, stream_.device());
    const std::int64_t slot = position_++ % 2;
    if (may_follow) {
      step_.replay(stream_);
      sampled_[1 - slot].record(stream_);
    }
    sampled_[slot].synchronize();
    return results()[slot];
  }

 private:
  Token* results() { return static_cast<Token*>(results_.data()); }

  void queue_sample(const ConstTensorView& hidden_state) {
    const ConstTensorView logits = runner_.logits(hidden_state);
    sample_on_gpu({.logits = logits.data,
                   .dtype = logits.dtype,
                   .vocabulary = static_cast<std::int32_t>(logits.numel()),
                   .sampling = sampling_.device(),
                   .cursor = runner_.cursor(),
                   .results = results()},
                  stream_);
  }

  Runner& runner_;
  const Stream& stream_;
  Upload<Sampling> sampling_;
  Buffer results_;
  std::array<Event, 2> sampled_{Event(kGenerate), Event(kGenerate)};
  core::cuda::Graph step_;
  std::int64_t position_ = 0;  ///< Of the token that `next` returns.
};

}  // namespace

std::unique_ptr<Decoder> make_gpu_decoder(Runner& runner) {
  const DeviceScope scope(kGenerate, runner.stream().device());
  return std::make_unique<GpuDecoder>(runner);
}

}  // namespace griffin::models
