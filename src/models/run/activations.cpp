#include "models/run/activations.h"

#include <algorithm>

#include "griffin/nn.h"
#include "models/run/weights.h"

namespace griffin::models {
namespace {

/// Enough to repay reading the vocabulary's weights.
constexpr std::int64_t kCpuLogitRows = 96;
constexpr std::int64_t kGpuLogitRows = 256;

std::int64_t logit_rows(const Architecture& model, Device device) {
  if (model.is_encoder) return 0;
  return device.is_cpu() ? kCpuLogitRows : kGpuLogitRows;
}

std::int64_t geglu_rows(const Architecture& model, std::int64_t tokens) {
  return model.mlp == MlpKind::geglu ? tokens : 0;
}

}  // namespace

Activations::Activations(const Architecture& model, std::int64_t max_tokens, Types types,
                         Device device)
    : max_tokens(max_tokens),
      max_logit_rows(logit_rows(model, device)),
      types(types),
      device(device),
      residual(max_tokens, model.hidden, types.activations, device),
      update(max_tokens, model.hidden, types.activations, device),
      normed(max_tokens, model.hidden, types.activations, device),
      qkv(max_tokens, model.qkv_width(), types.activations, device),
      attended(max_tokens, model.q_width(), types.activations, device),
      gate_up(geglu_rows(model, max_tokens), 2 * model.intermediate, types.activations, device),
      gated(geglu_rows(model, max_tokens), model.intermediate, types.activations, device),
      logits(max_logit_rows, padded_vocabulary(model), types.activations, device) {
  fit_workspace(model);
}

void Activations::fit_workspace(const Architecture& model) {
  const auto linear = [&](std::int64_t rows, std::int64_t in, std::int64_t out) {
    return nn::linear_workspace_size(rows, in, out, types.weights, device);
  };
  const auto mlp =
      model.mlp == MlpKind::gelu ? nn::ffn_workspace_size : nn::swiglu_mlp_workspace_size;
  const std::int64_t bytes =
      nn::input_norm_workspace_size(max_tokens, model.hidden, types.activations) +
      std::max({linear(max_tokens, model.hidden, model.qkv_width()),
                linear(max_tokens, model.hidden, model.q_width() + model.kv_width()),
                linear(max_tokens, model.hidden, model.q_width()),
                linear(max_tokens, model.hidden, model.kv_width()),
                linear(max_tokens, model.q_width(), model.hidden),
                linear(max_logit_rows, model.hidden, padded_vocabulary(model)),
                model.mlp == MlpKind::geglu
                    ? std::max(linear(max_tokens, model.hidden, 2 * model.intermediate),
                               linear(max_tokens, model.intermediate, model.hidden))
                    : mlp(max_tokens, model.hidden, model.intermediate, types.weights, device),
                nn::ragged_attention_workspace_size(max_tokens, model.heads, model.head_dim,
                                                    types.activations, device),
                nn::sample_workspace_size(max_logit_rows, model.vocabulary, device)});
  if (bytes > workspace.size()) workspace = Buffer(bytes, device);
}

}  // namespace griffin::models
