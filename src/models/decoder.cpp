#include "models/decoder.h"

#include <utility>
#include <vector>

#include "core/gpu.h"
#include "models/convert.h"

namespace griffin::models {
namespace {

class CpuDecoder : public Decoder {
 public:
  explicit CpuDecoder(Transformer& transformer) : transformer_(transformer) {}

  void start(const Sampling& sampling, std::int64_t /*length*/) override {
    sampling_ = sampling;
    after_prompt_ = true;
  }

  Token next(bool /*may_follow*/) override {
    if (!std::exchange(after_prompt_, false)) transformer_.step();
    const ConstTensorView row = transformer_.project({0, 1});
    logits_.resize(row.numel());
    convert(row.data, row.dtype, row.numel(), logits_.data(), DType::float32);

    const Cursor cursor = transformer_.cursor();
    *cursor.position = (*cursor.length)++;
    return *cursor.token = choose_on_cpu(logits_, sampling_, *cursor.position);
  }

 private:
  Transformer& transformer_;
  Sampling sampling_;
  bool after_prompt_ = false;
  std::vector<float> logits_;
};

}  // namespace

std::unique_ptr<Decoder> make_decoder(Transformer& transformer) {
  if constexpr (core::kCudaBuilt) {
    if (transformer.stream().device().is_cuda()) return make_gpu_decoder(transformer);
  }
  return std::make_unique<CpuDecoder>(transformer);
}

}  // namespace griffin::models
