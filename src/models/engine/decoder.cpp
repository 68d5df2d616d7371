#include "models/engine/decoder.h"

#include <optional>
#include <vector>

#include "core/gpu.h"
#include "models/io/convert.h"

namespace griffin::models {
namespace {

class CpuDecoder : public Decoder {
 public:
  explicit CpuDecoder(Runner& runner) : runner_(runner) {}

  void start(const ConstTensorView& hidden_state, const Sampling& sampling,
             std::int64_t /*length*/) override {
    from_prefill_ = hidden_state;
    sampling_ = sampling;
  }

  Token next(bool /*may_follow*/) override {
    const ConstTensorView row =
        runner_.logits(from_prefill_ ? *from_prefill_ : runner_.decode_step());
    from_prefill_.reset();
    logits_.resize(row.numel());
    convert(row.data, row.dtype, row.numel(), logits_.data(), DType::float32);

    const Cursor cursor = runner_.cursor();
    *cursor.position = (*cursor.length)++;
    return *cursor.token = sample_on_cpu(logits_, sampling_, *cursor.position);
  }

 private:
  Runner& runner_;
  std::optional<ConstTensorView> from_prefill_;
  Sampling sampling_;
  std::vector<float> logits_;
};

}  // namespace

std::unique_ptr<Decoder> make_decoder(Runner& runner) {
  if constexpr (core::kCudaBuilt) {
    if (runner.stream().device().is_cuda()) return make_gpu_decoder(runner);
  }
  return std::make_unique<CpuDecoder>(runner);
}

}  // namespace griffin::models
