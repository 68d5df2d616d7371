#include "models/engine/embedder.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/fail.h"
#include "models/engine/device.h"
#include "models/run/modules.h"

namespace griffin::models {
namespace {

/// A GPU's small GEMMs need many tokens to fill it. On the CPU, a batch with few for each thread
/// keeps its activations in the caches.
constexpr std::int64_t kGpuBatchTokens = 16384;
constexpr std::int64_t kThreadBatchTokens = 288;
constexpr std::int64_t kMostCpuBatchTokens = 8 * kThreadBatchTokens;
constexpr std::int64_t kMostBatchTexts = 1024;

std::int64_t batch_tokens(Device device, std::int64_t max_length) {
  return std::max(max_length, device.is_cpu() ? kMostCpuBatchTokens : kGpuBatchTokens);
}

void normalise_length(std::span<float> vector) {
  const double length =
      std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
  const auto scale = static_cast<float>(1 / std::max(length, 1e-12));  // As PyTorch does.
  for (float& value : vector) value *= scale;
}

}  // namespace

Embedder::Embedder(const Weights& weights, Types types, SentenceModules modules,
                   std::int64_t max_length, const Stream& stream)
    : weights_(weights),
      stream_(stream),
      modules_(std::move(modules)),
      activations_(weights.architecture, batch_tokens(stream.device(), max_length), types,
                   stream.device()),
      inputs_(3 * activations_.max_tokens + kMostBatchTexts + 1, stream.device()),
      pooled_(kMostBatchTexts, std::ssize(modules_.poolings) * weights.architecture.hidden,
              DType::float32, stream.device()) {}

std::vector<float> Embedder::embed(std::string_view operation,
                                   std::span<const EncoderInput> texts) {
  std::vector<float> rows = pool_all(operation, texts, modules_.poolings);
  const std::size_t width = modules_.poolings.size() * weights_.architecture.hidden;
  for (std::size_t at = 0; modules_.normalises && at < rows.size(); at += width) {
    normalise_length({&rows[at], width});
  }
  // As in sentence-transformers, a vector that is cut is not normalised again.
  if (const auto kept = static_cast<std::size_t>(modules_.max_size); kept < width) {
    for (std::size_t i = 1; i < texts.size(); ++i) {
      std::memmove(&rows[i * kept], &rows[i * width], kept * sizeof(float));
    }
    rows.resize(texts.size() * kept);
  }
  return rows;
}

std::vector<float> Embedder::score(std::string_view operation,
                                   std::span<const EncoderInput> texts) {
  constexpr nn::Pooling kFirst[] = {nn::Pooling::first};
  const Dims shape{std::ssize(texts), weights_.architecture.hidden};
  const std::vector<float> firsts = pool_all(operation, texts, kFirst);
  const auto apply = [&](const std::vector<float>& x, const LinearWeights& layer) {
    const std::int64_t width = layer.bias->elements();
    std::vector<float> y(shape[0] * width);
    nn::linear({x.data(), DType::float32, shape}, layer.weight->plain(), layer.bias->plain(),
               {y.data(), DType::float32, {shape[0], width}});
    return y;
  };
  std::vector<float> pooled = apply(firsts, weights_.pooler);
  for (float& value : pooled) value = std::tanh(value);
  std::vector<float> scores = apply(pooled, weights_.classifier);
  if (modules_.score_is_sigmoid.value_or(weights_.architecture.score_is_sigmoid)) {
    for (float& value : scores) value = 1 / (1 + std::exp(-value));
  }
  return scores;
}

std::vector<float> Embedder::pool_all(std::string_view operation,
                                      std::span<const EncoderInput> texts,
                                      std::span<const nn::Pooling> poolings) {
  const std::int64_t hidden = weights_.architecture.hidden;
  const std::int64_t width = std::ssize(poolings) * hidden;
  wait_for(operation, stream_);  // An interrupted call may have left work.
  activations_.fit_workspace(weights_.architecture);
  std::vector<float> rows;
  // Reserved, not zeroed: it may take gigabytes, and zeroing those could not be interrupted.
  rows.reserve(texts.size() * width);
  while (!texts.empty()) {
    const EncoderBatch batch = send_batch(texts);
    const std::int64_t count = batch.queries.starts.numel() - 1;
    const ConstTensorView states = encode(weights_, batch, activations_, stream_);
    const TensorView pooled = pooled_.narrowed(count, width);
    for (std::int64_t i = 0; i < std::ssize(poolings); ++i) {
      nn::pool(states, batch.queries.starts, slice(pooled, {i * hidden, (i + 1) * hidden}, 1),
               poolings[i], stream_);
    }
    const std::int64_t start = std::ssize(rows);
    rows.resize(start + count * width);
    wait_for(operation, stream_);
    copy(pooled, {&rows[start], DType::float32, pooled.shape}, stream_);
    stream_.synchronize();
    const auto bad = std::find_if_not(rows.begin() + start, rows.end(),
                                      [](float x) { return std::isfinite(x); });
    if (bad != rows.end()) {
      core::fail(
          ErrorCode::check_failed, operation,
          "the states of text {} are not finite: their type overflowed, or a weight is damaged",
          (bad - rows.begin()) / width);
    }
    texts = texts.subspan(count);
  }
  return rows;
}

EncoderBatch Embedder::send_batch(std::span<const EncoderInput> texts) {
  const std::int64_t room = activations_.max_tokens;
  const std::optional<std::int64_t> padding = weights_.architecture.padding_token;
  std::int32_t* const tokens = inputs_.host();
  std::int32_t* const positions = tokens + room;
  std::int32_t* const types = positions + room;
  std::int32_t* const starts = types + room;
  const std::int64_t wanted =
      stream_.device().is_cpu() ? std::min(room, kThreadBatchTokens * core::cpu_threads()) : room;
  std::int64_t count = 0;
  std::int64_t longest = 0;
  std::int32_t size = starts[0] = 0;
  for (const EncoderInput& text : texts) {
    if (count == kMostBatchTexts || (count > 0 && size + std::ssize(text.tokens) > wanted)) break;
    std::int64_t next = padding ? *padding + 1 : 0;
    for (std::size_t i = 0; i < text.tokens.size(); ++i, ++size) {
      tokens[size] = text.tokens[i];
      positions[size] = static_cast<std::int32_t>(text.tokens[i] == padding ? *padding : next++);
      types[size] = text.types.empty() ? 0 : text.types[i];
    }
    starts[++count] = size;
    longest = std::max(longest, std::ssize(text.tokens));
  }
  inputs_.send(stream_);
  const auto array = [&](int index, std::int64_t length) {
    return ConstTensorView(inputs_.device() + index * room, DType::int32, {length},
                           stream_.device());
  };
  return {array(0, size), array(1, size), array(2, size), {array(3, count + 1), longest}};
}

}  // namespace griffin::models
