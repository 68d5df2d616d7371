#include "models/transformer.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "griffin/nn.h"

namespace griffin::models {
namespace {

using core::Range;

/// Tokens enough for the products to reach their speed. More would only take memory.
constexpr std::int64_t kCpuChunk = 512;
constexpr std::int64_t kGpuChunk = 2048;

std::optional<ConstTensorView> bias_of(const Affine& affine) {
  if (affine.bias == nullptr) return std::nullopt;
  return affine.bias->plain();
}

/// Some heads of a [tokens, all heads · size] matrix, as [1, heads, tokens, size].
TensorView heads_of(const TensorView& matrix, std::int64_t first, std::int64_t count,
                    std::int64_t size) {
  return {static_cast<std::byte*>(matrix.data) + first * size * element_size(matrix.dtype),
          matrix.dtype,
          {1, count, matrix.shape[0], size},
          {0, size, matrix.strides[0], 1},
          matrix.device};
}

}  // namespace

Transformer::Transformer(const Config& config, const Weights& weights, DType dtype,
                         std::int64_t context, const Stream& stream)
    : config_(config),
      weights_(weights),
      stream_(stream),
      dtype_(dtype),
      device_(stream.device()),
      context_(context),
      chunk_size_(std::min(context, device_.is_cpu() ? kCpuChunk : kGpuChunk)),
      inputs_((2 * chunk_size_ + 1) * element_size(DType::int32), device_),
      frequencies_(std::ssize(config.rope_frequencies) * element_size(DType::float32), device_),
      cache_(cache_bytes(config, dtype, context), device_) {
  const auto matrix = [&](std::int64_t rows, std::int64_t width) {
    return Buffer(rows * width * element_size(dtype), device_);
  };
  hidden_ = matrix(chunk_size_, config.hidden);
  update_ = matrix(chunk_size_, config.hidden);
  normed_ = matrix(chunk_size_, config.hidden);
  qkv_ = matrix(chunk_size_, config.qkv_width());
  attended_ = matrix(chunk_size_, config.heads * config.head_size);
  logits_ = matrix(kMostLogitRows, padded_vocabulary(config));
  fit_workspace();

  const Dims pairs{std::ssize(config.rope_frequencies)};
  copy({config.rope_frequencies.data(), DType::float32, pairs},
       frequencies_.view(DType::float32, pairs), stream);
}

std::int64_t Transformer::cache_bytes(const Config& config, DType dtype, std::int64_t context) {
  return config.layers * 2 * config.kv_heads * context * config.head_size * element_size(dtype);
}

void Transformer::fit_workspace() {
  const std::int64_t hidden = config_.hidden;
  const auto linear = [&](std::int64_t rows, std::int64_t in, std::int64_t out) {
    return nn::linear_workspace_size(rows, in, out, dtype_, device_);
  };
  const auto mlp =
      config_.family == Family::gpt2 ? nn::ffn_workspace_size : nn::swiglu_mlp_workspace_size;
  const std::int64_t bytes =
      std::max({linear(chunk_size_, hidden, config_.qkv_width()),
                linear(chunk_size_, config_.heads * config_.head_size, hidden),
                linear(kMostLogitRows, hidden, padded_vocabulary(config_)),
                mlp(chunk_size_, hidden, config_.intermediate, dtype_, device_),
                nn::attention_workspace_size(1, config_.heads, chunk_size_, config_.head_size,
                                             dtype_, device_)});
  if (bytes > workspace_.size()) workspace_ = Buffer(bytes, device_);
}

Cursor Transformer::cursor() {
  auto* const first = static_cast<std::int32_t*>(inputs_.data());
  return {first, first + chunk_size_, first + 2 * chunk_size_};
}

void Transformer::feed(std::span<const Token> tokens, std::int64_t position, std::int64_t outputs) {
  const std::int64_t length = position + std::ssize(tokens);
  std::vector<std::int32_t> inputs(2 * chunk_size_ + 1);
  std::ranges::copy(tokens, inputs.begin());
  std::iota(inputs.begin() + chunk_size_, inputs.end(), static_cast<std::int32_t>(position));
  inputs.back() = static_cast<std::int32_t>(length);
  // CUDA has taken its copy of pageable memory by the time that this returns.
  const Dims shape{std::ssize(inputs)};
  copy({inputs.data(), DType::int32, shape}, inputs_.view(DType::int32, shape), stream_);
  run(std::ssize(tokens), outputs, length);
}

void Transformer::step() { run(1, 1, device_.is_cpu() ? *cursor().length : context_); }

void Transformer::run(std::int64_t count, std::int64_t outputs, std::int64_t most_keys) {
  Range rows{0, count};
  first_output_ = count - outputs;
  embed(rows);
  for (std::int64_t layer = 0; layer < config_.layers; ++layer) {
    const Block& block = weights_.blocks[layer];
    normalise(block.attention_norm, rows, layer > 0 || weights_.position_table != nullptr);
    remember(layer, rows);
    if (layer + 1 == config_.layers) rows.begin = first_output_;
    if (rows.size() == 0) return;
    attend(layer, rows, most_keys);
    normalise(block.mlp_norm, rows, false);
    apply_mlp(block, rows);
  }
  normalise(weights_.final_norm, rows, true);
}

void Transformer::embed(Range rows) {
  const ConstTensorView tokens = integers(cursor().token, {rows.size()});
  const Parameter& table = *weights_.token_table;
  if (table.is_packed()) {
    nn::embedding(tokens, table.packed(), hidden_rows(hidden_, rows), stream_);
  } else {
    nn::embedding(tokens, table.plain(), hidden_rows(hidden_, rows), stream_);
  }
  if (weights_.position_table == nullptr) return;
  nn::embedding(integers(cursor().position, {rows.size()}), weights_.position_table->plain(),
                hidden_rows(update_, rows), stream_);
}

void Transformer::normalise(const Affine& norm, Range rows, bool add_update) {
  const TensorView hidden = hidden_rows(hidden_, rows);
  const TensorView normed = hidden_rows(normed_, rows);
  nn::NormOptions options{.eps = config_.norm_eps};
  if (add_update) {
    options.residual = hidden_rows(update_, rows);
    options.residual_out = hidden;
  }
  if (config_.family == Family::gpt2) {
    nn::layer_norm(hidden, norm.weight->plain(), bias_of(norm), normed, options, stream_);
  } else {
    nn::rms_norm(hidden, norm.weight->plain(), normed, options, stream_);
  }
}

/// Projects the queries, keys and values, and adds the last two to the cache.
void Transformer::remember(std::int64_t layer, Range rows) {
  const Affine& projection = weights_.blocks[layer].qkv;
  const TensorView qkv = rows_of(qkv_, rows, config_.qkv_width());
  nn::linear(hidden_rows(normed_, rows), projection.weight->packed(), bias_of(projection), qkv, {},
             workspace_, stream_);

  const std::int64_t size = config_.head_size;
  const std::int64_t first_value = config_.heads + config_.kv_heads;
  if (config_.family == Family::llama) {
    const TensorView queries_and_keys = heads_of(qkv, 0, first_value, size);
    nn::rope(queries_and_keys, integers(cursor().position, {1, rows.size()}),
             frequencies_.view(DType::float32, {size / 2}), queries_and_keys, stream_);
  }
  nn::append_kv(heads_of(qkv, config_.heads, config_.kv_heads, size),
                heads_of(qkv, first_value, config_.kv_heads, size),
                integers(cursor().position, {1}), cache(layer, 0, context_),
                cache(layer, 1, context_), stream_);
}

void Transformer::attend(std::int64_t layer, Range rows, std::int64_t most_keys) {
  const std::int64_t heads = config_.heads;
  const std::int64_t size = config_.head_size;
  const TensorView attended = rows_of(attended_, rows, heads * size);
  nn::attention(heads_of(rows_of(qkv_, rows, config_.qkv_width()), 0, heads, size),
                cache(layer, 0, most_keys), cache(layer, 1, most_keys),
                heads_of(attended, 0, heads, size),
                {.causal = true,
                 .scale = config_.attention_scale(layer),
                 .key_lengths = integers(cursor().length, {1})},
                workspace_, stream_);

  const Affine& projection = weights_.blocks[layer].attention_output;
  const TensorView hidden = hidden_rows(hidden_, rows);
  nn::linear(attended, projection.weight->packed(), bias_of(projection), hidden,
             {.residual = hidden}, workspace_, stream_);
}

void Transformer::apply_mlp(const Block& block, Range rows) {
  const TensorView normed = hidden_rows(normed_, rows);
  const TensorView update = hidden_rows(update_, rows);
  if (config_.family == Family::gpt2) {
    nn::ffn(normed, block.up.weight->packed(), bias_of(block.up), block.down.weight->packed(),
            bias_of(block.down), update, {.approximate = config_.gelu}, workspace_, stream_);
  } else {
    nn::swiglu_mlp(normed, block.gate.weight->packed(), block.up.weight->packed(),
                   block.down.weight->packed(), update, workspace_, stream_);
  }
}

ConstTensorView Transformer::project(Range rows) {
  TensorView logits = rows_of(logits_, {0, rows.size()}, padded_vocabulary(config_));
  nn::linear(hidden_rows(normed_, {first_output_ + rows.begin, first_output_ + rows.end}),
             weights_.head->packed(), std::nullopt, logits, {}, workspace_, stream_);
  logits.shape[1] = config_.vocabulary;
  return logits;
}

TensorView Transformer::rows_of(Buffer& buffer, Range rows, std::int64_t width) const {
  return {static_cast<std::byte*>(buffer.data()) + rows.begin * width * element_size(dtype_),
          dtype_,
          {rows.size(), width},
          device_};
}

TensorView Transformer::hidden_rows(Buffer& buffer, Range rows) const {
  return rows_of(buffer, rows, config_.hidden);
}

/// Part 0 is the keys and part 1 the values.
TensorView Transformer::cache(std::int64_t layer, int part, std::int64_t keys) {
  const std::int64_t head = context_ * config_.head_size;
  const std::int64_t first_head = (2 * layer + part) * config_.kv_heads;
  return {rows_of(cache_, {first_head, first_head + 1}, head).data,
          dtype_,
          {1, config_.kv_heads, keys, config_.head_size},
          {config_.kv_heads * head, head, config_.head_size, 1},
          device_};
}

ConstTensorView Transformer::integers(const std::int32_t* first, const Dims& shape) const {
  return {first, DType::int32, shape, device_};
}

}  // namespace griffin::models
