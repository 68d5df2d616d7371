// The operators on ragged batches, of which an engine is built.
#include "capi/nn_options.h"
#include "capi/weights.h"

namespace griffin::capi {
namespace {

static_assert(GRIFFIN_NO_TOKEN == nn::kNoToken);

template <class Options>
std::optional<nn::Rotation> rotation_of(Call call, const Options* options) {
  const Options given = call.read("options", options);
  if (given.positions == nullptr && given.frequencies == nullptr && given.rope == nullptr)
    return std::nullopt;
  return nn::Rotation{call.tensor("options.positions", given.positions),
                      call.tensor("options.frequencies", given.frequencies),
                      rope_options_of(call, given.rope)};
}

nn::QkvOptions options_of(Call call, const griffin_nn_qkv_options* options) {
  return {norm_of(call, options), rotation_of(call, options)};
}

nn::PrepareQkvOptions options_of(Call call, const griffin_nn_prepare_qkv_options* options) {
  nn::PrepareQkvOptions result{.rotation = rotation_of(call, options)};
  if (const griffin_nn_head_norms* const norms = call.read("options", options).norms) {
    result.norms = nn::HeadNorms{call.tensor("options.norms.q_weight", norms->q_weight),
                                 call.tensor("options.norms.k_weight", norms->k_weight),
                                 static_cast<float>(norms->eps)};
  }
  return result;
}

nn::RaggedAttentionOptions options_of(Call call,
                                      const griffin_nn_ragged_attention_options* options) {
  const griffin_nn_ragged_attention_options given = call.read("options", options);
  return {.causal = given.causal != 0,
          .scale = unless_zero(given.scale),
          .window = unless_zero(given.window),
          .softcap = unless_zero(given.softcap),
          .max_queries = unless_zero(given.max_queries),
          .indices_are_final = given.indices_are_final != 0};
}

nn::SampleOptions options_of(Call call, const griffin_nn_sample_options* options) {
  const griffin_nn_sample_options given = call.read("options", options);
  return {.seeds = call.tensor_or_null("options.seeds", given.seeds),
          .offsets = call.tensor_or_null("options.offsets", given.offsets),
          .temperature = call.tensor_or_null("options.temperature", given.temperature),
          .top_k = call.tensor_or_null("options.top_k", given.top_k),
          .top_p = call.tensor_or_null("options.top_p", given.top_p),
          .min_p = call.tensor_or_null("options.min_p", given.min_p),
          .repetition_penalty =
              call.tensor_or_null("options.repetition_penalty", given.repetition_penalty),
          .history = call.tensor_or_null("options.history", given.history),
          .history_starts = call.tensor_or_null("options.history_starts", given.history_starts)};
}

}  // namespace

extern "C" {

griffin_status griffin_nn_paged_attention(
    const griffin_tensor* q, const griffin_tensor* k_cache, const griffin_tensor* v_cache,
    const griffin_tensor* query_starts, const griffin_tensor* key_lengths,
    const griffin_tensor* block_table, const griffin_tensor* out,
    const griffin_nn_ragged_attention_options* options, const griffin_workspace* workspace,
    griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::paged_attention(call.tensor("q", q), call.tensor("k_cache", k_cache),
                        call.tensor("v_cache", v_cache), call.tensor("query_starts", query_starts),
                        call.tensor("key_lengths", key_lengths),
                        call.tensor("block_table", block_table), call.tensor("out", out),
                        options_of(call, options), call.workspace(workspace), stream);
  });
}

griffin_status griffin_nn_append_paged_kv(const griffin_tensor* k, const griffin_tensor* v,
                                          const griffin_tensor* slots,
                                          const griffin_tensor* k_cache,
                                          const griffin_tensor* v_cache, griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::append_paged_kv(call.tensor("k", k), call.tensor("v", v), call.tensor("slots", slots),
                        call.tensor("k_cache", k_cache), call.tensor("v_cache", v_cache), stream);
  });
}

griffin_status griffin_nn_ragged_attention(const griffin_tensor* q, const griffin_tensor* k,
                                           const griffin_tensor* v,
                                           const griffin_tensor* query_starts,
                                           const griffin_tensor* out,
                                           const griffin_nn_ragged_attention_options* options,
                                           const griffin_workspace* workspace,
                                           griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::ragged_attention(call.tensor("q", q), call.tensor("k", k), call.tensor("v", v),
                         call.tensor("query_starts", query_starts), call.tensor("out", out),
                         options_of(call, options), call.workspace(workspace), stream);
  });
}

griffin_status griffin_nn_ragged_attention_workspace_size(int64_t tokens, int64_t heads,
                                                          int64_t head_dim, griffin_dtype dtype,
                                                          griffin_device device, int64_t* bytes) {
  return guard(__func__, [&](Call call) {
    call.required("bytes", bytes) = nn::ragged_attention_workspace_size(
        tokens, heads, head_dim, call.dtype("dtype", dtype), call.device("device", device));
  });
}

griffin_status griffin_nn_qkv_projection(const griffin_tensor* x, const griffin_nn_weight* weight,
                                         const griffin_tensor* bias, const griffin_tensor* slots,
                                         const griffin_tensor* k_cache,
                                         const griffin_tensor* v_cache, const griffin_tensor* out,
                                         const griffin_nn_qkv_options* options,
                                         const griffin_workspace* workspace,
                                         griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::qkv_projection(call.tensor("x", x), weight_of(call, "weight", weight),
                       call.tensor_or_null("bias", bias), call.tensor("slots", slots),
                       call.tensor("k_cache", k_cache), call.tensor("v_cache", v_cache),
                       call.tensor("out", out), options_of(call, options),
                       call.workspace(workspace), stream);
  });
}

griffin_status griffin_nn_prepare_qkv(const griffin_tensor* x, const griffin_tensor* slots,
                                      const griffin_tensor* k_cache, const griffin_tensor* v_cache,
                                      const griffin_tensor* out,
                                      const griffin_nn_prepare_qkv_options* options,
                                      griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::prepare_qkv(call.tensor("x", x), call.tensor("slots", slots),
                    call.tensor("k_cache", k_cache), call.tensor("v_cache", v_cache),
                    call.tensor("out", out), options_of(call, options), stream);
  });
}

griffin_status griffin_nn_sample(const griffin_tensor* logits, const griffin_tensor* out,
                                 const griffin_nn_sample_options* options,
                                 const griffin_workspace* workspace, griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::sample(call.tensor("logits", logits), call.tensor("out", out), options_of(call, options),
               call.workspace(workspace), stream);
  });
}

griffin_status griffin_nn_sample_workspace_size(int64_t rows, int64_t vocabulary,
                                                griffin_device device, int64_t* bytes) {
  return guard(__func__, [&](Call call) {
    call.required("bytes", bytes) =
        nn::sample_workspace_size(rows, vocabulary, call.device("device", device));
  });
}

griffin_status griffin_nn_log_probabilities(const griffin_tensor* logits,
                                            const griffin_tensor* tokens, const griffin_tensor* out,
                                            griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::log_probabilities(call.tensor("logits", logits), call.tensor("tokens", tokens),
                          call.tensor("out", out), stream);
  });
}

}  // extern "C"
}  // namespace griffin::capi
