#include "models/run/activations.h"

#include <algorithm>

#include "griffin/nn.h"
#include "models/run/weights.h"

namespace griffin::models {

Activations::Activations(const Architecture& model, std::int64_t max_tokens, DType dtype,
                         Device device)
    : max_tokens(max_tokens),
      dtype(dtype),
      device(device),
      residual(max_tokens, model.hidden, dtype, device),
      update(max_tokens, model.hidden, dtype, device),
      normed(max_tokens, model.hidden, dtype, device),
      qkv(max_tokens, model.qkv_width(), dtype, device),
      attended(max_tokens, model.q_width(), dtype, device),
      logits(kMostLogitRows, padded_vocabulary(model), dtype, device) {
  fit_workspace(model);
}

void Activations::fit_workspace(const Architecture& model) {
  const auto linear = [&](std::int64_t rows, std::int64_t in, std::int64_t out) {
    return nn::linear_workspace_size(rows, in, out, dtype, device);
  };
  const auto mlp =
      model.mlp == MlpKind::gelu ? nn::ffn_workspace_size : nn::swiglu_mlp_workspace_size;
  const std::int64_t bytes = std::max(
      {linear(max_tokens, model.hidden, model.qkv_width()),
       linear(max_tokens, model.q_width(), model.hidden),
       linear(kMostLogitRows, model.hidden, padded_vocabulary(model)),
       mlp(max_tokens, model.hidden, model.intermediate, dtype, device),
       nn::attention_workspace_size(1, model.heads, max_tokens, model.head_dim, dtype, device)});
  if (bytes > workspace.size()) workspace = Buffer(bytes, device);
}

}  // namespace griffin::models
