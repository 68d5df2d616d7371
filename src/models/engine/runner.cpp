#include "models/engine/runner.h"

#include <algorithm>
#include <numeric>

#include "core/gpu.h"

namespace griffin::models {
namespace {

/// Chunked prefill: enough tokens for the GEMMs to reach full speed. More would only take memory.
constexpr std::int64_t kCpuChunk = 512;
constexpr std::int64_t kGpuChunk = 2048;

}  // namespace

Runner::Runner(const Weights& weights, DType dtype, std::int64_t context, const Stream& stream)
    : weights_(weights),
      stream_(stream),
      cache_(weights.architecture, context, dtype, stream.device()),
      activations_(weights.architecture,
                   std::min(context, stream.device().is_cpu() ? kCpuChunk : kGpuChunk), dtype,
                   stream.device()),
      inputs_(2 * chunk_size() + 1, stream.device()) {}

void Runner::wait(std::string_view operation) const {
  if (stream_.device().is_cpu()) return;
  core::gpu::synchronize_or_interrupt(operation, stream_.device(), stream_);
}

void Runner::begin(std::string_view operation) {
  wait(operation);
  activations_.fit_workspace(weights_.architecture);
}

ConstTensorView Runner::prefill(std::span<const Token> tokens, std::int64_t position,
                                std::int64_t outputs) {
  const std::int64_t size = std::ssize(tokens);
  std::int32_t* const positions = inputs_.host() + chunk_size();
  std::ranges::copy(tokens, inputs_.host());
  std::iota(positions, positions + size, static_cast<std::int32_t>(position));
  positions[chunk_size()] = static_cast<std::int32_t>(position + size);
  inputs_.send(stream_);
  return run(size, position + size, outputs);
}

ConstTensorView Runner::decode_step() {
  return run(1, stream_.device().is_cpu() ? *cursor().length : cache_.capacity(), 1);
}

Cursor Runner::cursor() {
  std::int32_t* const first = inputs_.device();
  return {first, first + chunk_size(), first + 2 * chunk_size()};
}

ConstTensorView Runner::logits(const ConstTensorView& hidden_states, core::Range rows) {
  return compute_logits(weights_, hidden_states, rows, activations_, stream_);
}

ConstTensorView Runner::run(std::int64_t size, std::int64_t max_kv_length, std::int64_t outputs) {
  const Cursor inputs = cursor();
  const Batch batch{.size = size,
                    .tokens = inputs.token,
                    .positions = inputs.position,
                    .kv_length = inputs.length,
                    .max_kv_length = max_kv_length,
                    .outputs = outputs};
  return forward(weights_, batch, cache_, activations_, stream_);
}

}  // namespace griffin::models
