#include "griffin/c/nn.h"

#include <algorithm>

#include "capi/call.h"
#include "capi/nn_options.h"
#include "capi/weights.h"
#include "griffin/nn.h"

namespace griffin::capi {
namespace {

nn::Activation activation_of(Call call, griffin_nn_activation activation) {
  return call.choice("activation", activation, nn::Activation::relu);
}

template <class Options>
std::optional<ConstTensorView> residual_of(Call call, const Options* options) {
  return call.tensor_or_null("options.residual", call.read("options", options).residual);
}

nn::RopeConfig rope_config_of(Call call, const griffin_nn_rope_config* config) {
  const griffin_nn_rope_config given = call.read("config", config);
  nn::RopeConfig result{.truncate = given.no_truncate == 0};
  const auto set = [](auto& field, auto value) {
    if (value != decltype(value){}) field = value;
  };
  set(result.theta, given.theta);
  set(result.rope_type, given.rope_type);
  set(result.factor, given.factor);
  set(result.low_freq_factor, given.low_freq_factor);
  set(result.high_freq_factor, given.high_freq_factor);
  set(result.original_max_position_embeddings, given.original_max_position_embeddings);
  set(result.beta_fast, given.beta_fast);
  set(result.beta_slow, given.beta_slow);
  return result;
}

nn::NormOptions options_of(Call call, const griffin_nn_norm_options* options, float eps) {
  const griffin_nn_norm_options given = call.read("options", options);
  return {.eps = eps,
          .residual = call.tensor_or_null("options.residual", given.residual),
          .residual_out = call.tensor_or_null("options.residual_out", given.residual_out)};
}

nn::AttentionOptions options_of(Call call, const griffin_nn_attention_options* options) {
  const griffin_nn_attention_options given = call.read("options", options);
  return {.causal = given.causal != 0,
          .scale = unless_zero(given.scale),
          .mask = call.tensor_or_null("options.mask", given.mask),
          .key_lengths = call.tensor_or_null("options.key_lengths", given.key_lengths),
          .window = unless_zero(given.window),
          .softcap = unless_zero(given.softcap)};
}

}  // namespace

extern "C" {

griffin_status griffin_nn_relu(const griffin_tensor* x, const griffin_tensor* out,
                               griffin_stream stream) {
  return guard(__func__,
               [&](Call call) { nn::relu(call.tensor("x", x), call.tensor("out", out), stream); });
}

griffin_status griffin_nn_silu(const griffin_tensor* x, const griffin_tensor* out,
                               griffin_stream stream) {
  return guard(__func__,
               [&](Call call) { nn::silu(call.tensor("x", x), call.tensor("out", out), stream); });
}

griffin_status griffin_nn_gelu(const griffin_tensor* x, const griffin_tensor* out,
                               griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::gelu(call.tensor("x", x), call.tensor("out", out), {}, stream);
  });
}

griffin_status griffin_nn_gelu_tanh(const griffin_tensor* x, const griffin_tensor* out,
                                    griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::gelu(call.tensor("x", x), call.tensor("out", out), {nn::GeluApproximation::tanh}, stream);
  });
}

griffin_status griffin_nn_add(const griffin_tensor* x, const griffin_tensor* y,
                              const griffin_tensor* out, griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::add(call.tensor("x", x), call.tensor("y", y), call.tensor("out", out), stream);
  });
}

griffin_status griffin_nn_add_bias(const griffin_tensor* x, const griffin_tensor* bias,
                                   const griffin_tensor* out, griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::add_bias(call.tensor("x", x), call.tensor("bias", bias), call.tensor("out", out), stream);
  });
}

griffin_status griffin_nn_silu_mul(const griffin_tensor* gate, const griffin_tensor* up,
                                   const griffin_tensor* out, griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::silu_mul(call.tensor("gate", gate), call.tensor("up", up), call.tensor("out", out), stream);
  });
}

griffin_status griffin_nn_gelu_tanh_mul(const griffin_tensor* gate, const griffin_tensor* up,
                                        const griffin_tensor* out, griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::gelu_tanh_mul(call.tensor("gate", gate), call.tensor("up", up), call.tensor("out", out),
                      stream);
  });
}

griffin_status griffin_nn_rope_frequencies(int64_t head_dim, const griffin_nn_rope_config* config,
                                           const griffin_tensor* out) {
  return guard(__func__, [&](Call call) {
    call.check_range("head_dim", head_dim, 0, INT32_MAX);
    float* const result = call.host_floats("out", out, {head_dim / 2});
    std::ranges::copy(nn::rope_frequencies(head_dim, rope_config_of(call, config)), result);
  });
}

griffin_status griffin_nn_rope(const griffin_tensor* x, const griffin_tensor* positions,
                               const griffin_tensor* frequencies, const griffin_tensor* out,
                               const griffin_nn_rope_options* options, griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::rope(call.tensor("x", x), call.tensor("positions", positions),
             call.tensor("frequencies", frequencies), call.tensor("out", out),
             rope_options_of(call, options), stream);
  });
}

griffin_status griffin_nn_append_kv(const griffin_tensor* k, const griffin_tensor* v,
                                    const griffin_tensor* positions, const griffin_tensor* k_cache,
                                    const griffin_tensor* v_cache, griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::append_kv(call.tensor("k", k), call.tensor("v", v), call.tensor("positions", positions),
                  call.tensor("k_cache", k_cache), call.tensor("v_cache", v_cache), stream);
  });
}

griffin_status griffin_nn_embedding(const griffin_tensor* ids, const griffin_nn_weight* weight,
                                    const griffin_tensor* out, griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    if (const nn::PackedWeight* const packed = packed_of(call, "weight", weight)) {
      nn::embedding(call.tensor("ids", ids), *packed, call.tensor("out", out), stream);
    } else {
      nn::embedding(call.tensor("ids", ids), call.tensor("weight", weight->tensor),
                    call.tensor("out", out), stream);
    }
  });
}

griffin_status griffin_nn_matmul(const griffin_tensor* a, const griffin_tensor* b,
                                 const griffin_tensor* out, const griffin_workspace* workspace,
                                 griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::matmul(call.tensor("a", a), call.tensor("b", b), call.tensor("out", out),
               call.workspace(workspace), stream);
  });
}

griffin_status griffin_nn_matmul_workspace_size(int64_t rows, int64_t depth, int64_t columns,
                                                griffin_dtype dtype, griffin_device device,
                                                int64_t* bytes) {
  return guard(__func__, [&](Call call) {
    call.required("bytes", bytes) = nn::matmul_workspace_size(
        rows, depth, columns, call.dtype("dtype", dtype), call.device("device", device));
  });
}

griffin_status griffin_nn_input_norm_workspace_size(int64_t tokens, int64_t in_features,
                                                    griffin_dtype dtype, int64_t* bytes) {
  return guard(__func__, [&](Call call) {
    call.required("bytes", bytes) =
        nn::input_norm_workspace_size(tokens, in_features, call.dtype("dtype", dtype));
  });
}

griffin_status griffin_nn_linear(const griffin_tensor* x, const griffin_nn_weight* weight,
                                 const griffin_tensor* bias, griffin_nn_activation activation,
                                 const griffin_tensor* out,
                                 const griffin_nn_linear_options* options,
                                 const griffin_workspace* workspace, griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::linear(
        call.tensor("x", x), weight_of(call, "weight", weight), call.tensor_or_null("bias", bias),
        call.tensor("out", out),
        {activation_of(call, activation), residual_of(call, options), norm_of(call, options)},
        call.workspace(workspace), stream);
  });
}

griffin_status griffin_nn_linear_workspace_size(int64_t tokens, int64_t in_features,
                                                int64_t out_features, griffin_dtype dtype,
                                                griffin_device device, int64_t* bytes) {
  return guard(__func__, [&](Call call) {
    call.required("bytes", bytes) =
        nn::linear_workspace_size(tokens, in_features, out_features, call.dtype("dtype", dtype),
                                  call.device("device", device));
  });
}

griffin_status griffin_nn_ffn(const griffin_tensor* x, const griffin_nn_weight* w1,
                              const griffin_tensor* b1, griffin_nn_activation activation,
                              const griffin_nn_weight* w2, const griffin_tensor* b2,
                              const griffin_tensor* out, const griffin_nn_ffn_options* options,
                              const griffin_workspace* workspace, griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::ffn(call.tensor("x", x), weight_of(call, "w1", w1), call.tensor_or_null("b1", b1),
            weight_of(call, "w2", w2), call.tensor_or_null("b2", b2), call.tensor("out", out),
            {.residual = residual_of(call, options), .activation = activation_of(call, activation)},
            call.workspace(workspace), stream);
  });
}

griffin_status griffin_nn_ffn_workspace_size(int64_t tokens, int64_t hidden, int64_t intermediate,
                                             griffin_dtype dtype, griffin_device device,
                                             int64_t* bytes) {
  return guard(__func__, [&](Call call) {
    call.required("bytes", bytes) = nn::ffn_workspace_size(
        tokens, hidden, intermediate, call.dtype("dtype", dtype), call.device("device", device));
  });
}

griffin_status griffin_nn_swiglu_mlp(const griffin_tensor* x, const griffin_nn_weight* gate,
                                     const griffin_nn_weight* up, const griffin_nn_weight* down,
                                     const griffin_tensor* out,
                                     const griffin_nn_swiglu_options* options,
                                     const griffin_workspace* workspace, griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::swiglu_mlp(call.tensor("x", x), weight_of(call, "gate", gate), weight_of(call, "up", up),
                   weight_of(call, "down", down), call.tensor("out", out),
                   {residual_of(call, options), norm_of(call, options)}, call.workspace(workspace),
                   stream);
  });
}

griffin_status griffin_nn_swiglu_mlp_workspace_size(int64_t tokens, int64_t hidden,
                                                    int64_t intermediate, griffin_dtype dtype,
                                                    griffin_device device, int64_t* bytes) {
  return guard(__func__, [&](Call call) {
    call.required("bytes", bytes) = nn::swiglu_mlp_workspace_size(
        tokens, hidden, intermediate, call.dtype("dtype", dtype), call.device("device", device));
  });
}

griffin_status griffin_nn_variance(const griffin_tensor* x, int64_t ddof, const griffin_tensor* out,
                                   const griffin_workspace* workspace, griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::variance(call.tensor("x", x), call.tensor("out", out), {ddof}, call.workspace(workspace),
                 stream);
  });
}

griffin_status griffin_nn_variance_workspace_size(int64_t count, griffin_dtype dtype,
                                                  griffin_device device, int64_t* bytes) {
  return guard(__func__, [&](Call call) {
    call.required("bytes", bytes) = nn::variance_workspace_size(count, call.dtype("dtype", dtype),
                                                                call.device("device", device));
  });
}

griffin_status griffin_nn_layer_norm(const griffin_tensor* x, const griffin_tensor* weight,
                                     const griffin_tensor* bias, float eps,
                                     const griffin_tensor* out,
                                     const griffin_nn_norm_options* options,
                                     griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::layer_norm(call.tensor("x", x), call.tensor_or_null("weight", weight),
                   call.tensor_or_null("bias", bias), call.tensor("out", out),
                   options_of(call, options, eps), stream);
  });
}

griffin_status griffin_nn_rms_norm(const griffin_tensor* x, const griffin_tensor* weight, float eps,
                                   const griffin_tensor* out,
                                   const griffin_nn_norm_options* options, griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::rms_norm(call.tensor("x", x), call.tensor_or_null("weight", weight),
                 call.tensor("out", out), options_of(call, options, eps), stream);
  });
}

griffin_status griffin_nn_softmax(const griffin_tensor* x, const griffin_tensor* out,
                                  griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::softmax(call.tensor("x", x), call.tensor("out", out), stream);
  });
}

griffin_status griffin_nn_pool(const griffin_tensor* x, const griffin_tensor* starts,
                               griffin_nn_pooling pooling, const griffin_tensor* out,
                               griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::pool(call.tensor("x", x), call.tensor("starts", starts), call.tensor("out", out),
             call.choice("pooling", pooling, nn::Pooling::weighted_mean), stream);
  });
}

griffin_status griffin_nn_attention(const griffin_tensor* q, const griffin_tensor* k,
                                    const griffin_tensor* v, const griffin_tensor* out,
                                    const griffin_nn_attention_options* options,
                                    const griffin_workspace* workspace, griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::attention(call.tensor("q", q), call.tensor("k", k), call.tensor("v", v),
                  call.tensor("out", out), options_of(call, options), call.workspace(workspace),
                  stream);
  });
}

griffin_status griffin_nn_attention_workspace_size(int64_t batch, int64_t heads, int64_t queries,
                                                   int64_t head_dim, griffin_dtype dtype,
                                                   griffin_device device, int64_t* bytes) {
  return guard(__func__, [&](Call call) {
    call.required("bytes", bytes) = nn::attention_workspace_size(
        batch, heads, queries, head_dim, call.dtype("dtype", dtype), call.device("device", device));
  });
}

}  // extern "C"
}  // namespace griffin::capi
