// A step is one graph, which ends by choosing its successor's input. The host queues each step
// before it waits for the one before, so the GPU never waits for the host.
#include "models/decoder.h"

#include <array>

#include "core/cuda/event.h"
#include "core/cuda/graph.h"
#include "core/cuda/runtime.h"
#include "models/cuda/choose.h"

namespace griffin::models {
namespace {

using core::cuda::DeviceScope;
using core::cuda::Event;

class GpuDecoder : public Decoder {
 public:
  explicit GpuDecoder(Transformer& transformer)
      : transformer_(transformer),
        stream_(transformer.stream()),
        sampling_(sizeof(Sampling), stream_.device()),
        results_(Buffer::pinned(2 * sizeof(Token))),
        step_(kGenerate, stream_, [this] {
          transformer_.step();
          queue_choice();
        }) {}

  void start(const Sampling& sampling, std::int64_t length) override {
    const DeviceScope scope(kGenerate, stream_.device());
    const Dims bytes{sampling_.size()};
    copy({&sampling, DType::uint8, bytes}, sampling_.view(DType::uint8, bytes), stream_);
    position_ = length;
    queue_choice();
    chosen_[position_ % 2].record(stream_);
  }

  Token next(bool may_follow) override {
    const std::int64_t slot = position_++ % 2;
    if (may_follow) {
      const DeviceScope scope(kGenerate, stream_.device());
      step_.replay(stream_);
      chosen_[1 - slot].record(stream_);
    }
    chosen_[slot].synchronize();
    return results()[slot];
  }

 private:
  Token* results() { return static_cast<Token*>(results_.data()); }

  void queue_choice() {
    const ConstTensorView logits = transformer_.project({0, 1});
    choose_on_gpu({.logits = logits.data,
                   .dtype = logits.dtype,
                   .vocabulary = static_cast<std::int32_t>(logits.numel()),
                   .sampling = static_cast<const Sampling*>(sampling_.data()),
                   .cursor = transformer_.cursor(),
                   .results = results()},
                  stream_);
  }

  Transformer& transformer_;
  const Stream& stream_;
  Buffer sampling_;
  Buffer results_;
  std::array<Event, 2> chosen_{Event(kGenerate), Event(kGenerate)};
  core::cuda::Graph step_;
  std::int64_t position_ = 0;  ///< Of the token that `next` returns.
};

}  // namespace

std::unique_ptr<Decoder> make_gpu_decoder(Transformer& transformer) {
  const DeviceScope scope(kGenerate, transformer.stream().device());
  return std::make_unique<GpuDecoder>(transformer);
}

}  // namespace griffin::models
