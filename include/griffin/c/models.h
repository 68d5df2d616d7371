/// Language models and text encoders, on token ids. griffin/griffin.h has the rules of every call,
/// and griffin/models.h the details.
///
/// A call is complete when it returns, and calls on one model from several threads take turns. A
/// tensor that receives a result is float32, contiguous and on the host.
#ifndef GRIFFIN_C_MODELS_H
#define GRIFFIN_C_MODELS_H

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C.
#include "griffin/c/nn.h"
#include "griffin/c/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Owns the weights, the KV cache and the activations, on one device.
typedef struct griffin_model griffin_model;

typedef struct griffin_tokens {
  const int32_t* data;
  int64_t count;
} griffin_tokens;

typedef struct griffin_load_options {
  size_t struct_size;
  griffin_device device;
  griffin_dtype dtype;         ///< Of the weights. Zero is the checkpoint's own.
  griffin_nn_scheme quantize;  ///< Quantises the weights as they are read.
  const griffin_nn_quantize_options* quantize_options;
  int64_t max_context;       ///< Zero is the model's limit, or the KV cache's if that is less.
  double cache_share;        ///< Of the memory that the weights leave free. Zero is 0.8.
  int64_t max_cache_tokens;  ///< In place of that share.
  int64_t max_batch;         ///< The most requests that run at once. Zero is 256.
  int64_t no_prefix_reuse;   ///< Keeps a prompt from using the cached start of another.
} griffin_load_options;

/// Fails unless Griffin implements what the folder's config files describe. It needs no weights.
griffin_status griffin_model_check_config(const char* folder);
/// `folder` may also be a GGUF file.
griffin_status griffin_model_load(const char* folder, const griffin_load_options* options,
                                  griffin_model** model);
griffin_status griffin_model_free(griffin_model* model);

/// A GGUF file's metadata, with its vocabulary: a JSON object that ends in a zero byte, on the
/// host.
griffin_status griffin_gguf_metadata(const char* path, griffin_buffer** json);

/// Its pointers are the model's.
typedef struct griffin_model_info {
  size_t struct_size;
  const char* model_type;
  griffin_device device;
  griffin_dtype dtype;
  int32_t is_encoder;
  int64_t vocabulary_size;
  int64_t max_context;
  griffin_tokens end_tokens;
  int64_t weight_bytes;
  int64_t cache_bytes;       ///< That the KV cache starts with.
  int64_t max_cache_tokens;  ///< That it may grow to.
  int64_t embedding_size;    ///< Of an encoder.
  uint64_t schemes;  ///< Bit s is set if a matrix is quantised with the `griffin_nn_scheme` s.
} griffin_model_info;

griffin_status griffin_model_get_info(const griffin_model* model, griffin_model_info* info);

typedef struct griffin_cache_usage {
  size_t struct_size;
  int64_t bytes;
  int64_t tokens;         ///< That those bytes have room for.
  int64_t tokens_in_use;  ///< By requests that have not ended.
  int64_t reused_tokens;  ///< This and the next count from the model's loading.
  int64_t preemptions;
} griffin_cache_usage;

griffin_status griffin_model_get_cache_usage(griffin_model* model, griffin_cache_usage* usage);

/// The scores of the token after each of `tokens`. out: [tokens, vocabulary_size].
griffin_status griffin_model_logits(griffin_model* model, const griffin_tokens* tokens,
                                    const griffin_tensor* out);

typedef struct griffin_generate_options {
  size_t struct_size;
  float temperature;  ///< Zero takes the likeliest token, whatever the next three say.
  float top_p;        ///< Zero keeps every token, here and in the next two.
  int64_t top_k;
  float min_p;
  float repetition_penalty;   ///< Zero is none, as 1 is.
  int32_t log_probabilities;  ///< Asks for each token's.
  int32_t use_seed;           ///< Without it, `seed` must be zero, and sampling is not repeatable.
  uint64_t seed;
  griffin_tokens end_tokens;  ///< Besides the model's own.
  /// Both run on the calling thread. They must return, and may neither use the model nor free it.
  void (*on_token)(void* user_data, int32_t token);
  int32_t (*should_stop)(void* user_data);
  void* user_data;
} griffin_generate_options;

typedef struct griffin_request {
  griffin_tokens prompt;
  int64_t max_new_tokens;
  const griffin_generate_options* options;
} griffin_request;

typedef int32_t griffin_finish_reason;
enum {
  GRIFFIN_NOT_FINISHED = 0,
  GRIFFIN_FINISH_END_TOKEN = 1,  ///< It is the last of the tokens.
  GRIFFIN_FINISH_MAX_NEW_TOKENS = 2,
  GRIFFIN_FINISH_CONTEXT_FULL = 3,
  GRIFFIN_FINISH_CANCELLED = 4,
  GRIFFIN_FINISH_FAILED = 5
};

/// Owns the results of one request or of a batch.
typedef struct griffin_generations griffin_generations;

/// Its pointers are those of the `griffin_generations`.
typedef struct griffin_generation {
  size_t struct_size;
  griffin_tokens tokens;
  const float* log_probabilities;  ///< One a token. Null unless they were asked for.
  griffin_finish_reason finish_reason;
  griffin_status status;  ///< With the next, why it failed.
  const char* error;      ///< Null unless it did.
} griffin_generation;

/// Its result has index 0. If the request fails, so does the call.
griffin_status griffin_model_generate(griffin_model* model, const griffin_request* request,
                                      griffin_generations** generations);
/// Runs the requests together. One that the model refuses fails alone, so look at each result's
/// status. A wrong pointer, count or `struct_size`, or a `seed` without `use_seed`, fails the call.
griffin_status griffin_model_generate_batch(griffin_model* model, const griffin_request* requests,
                                            int64_t count, griffin_generations** generations);
griffin_status griffin_generations_get(const griffin_generations* generations, int64_t index,
                                       griffin_generation* generation);
griffin_status griffin_generations_free(griffin_generations* generations);

/// How likely continuations[i] is after contexts[i]. Each array has `count` elements.
/// `is_greedy`, which may be null, gets 1 where each token was the likeliest.
/// `log_probabilities`, which may be null, is [the tokens of all the continuations].
griffin_status griffin_model_score(griffin_model* model, const griffin_tokens* contexts,
                                   const griffin_tokens* continuations, int64_t count,
                                   double* log_likelihoods, uint8_t* is_greedy,
                                   const griffin_tensor* log_probabilities);

/// An encoder's vector for each text. out: [count, embedding_size].
griffin_status griffin_model_embed(griffin_model* model, const griffin_tokens* texts, int64_t count,
                                   const griffin_tensor* out);

/// A cross-encoder's scores, the best first, with the index of each pair. Each array has `count`
/// elements. `types` are the `token_type_ids`, or null for zeros.
griffin_status griffin_model_rank(griffin_model* model, const griffin_tokens* pairs,
                                  const griffin_tokens* types, int64_t count, int64_t* indices,
                                  float* scores);

/// Continuous batching, for requests that come and go. It keeps what it needs of its model, so the
/// two may be freed in either order. Freeing it cancels its requests.
typedef struct griffin_engine griffin_engine;

/// A request's new token, or its end, or both.
typedef struct griffin_update {
  int64_t request;
  int32_t token;          ///< Or GRIFFIN_NO_TOKEN.
  float log_probability;  ///< NaN unless it was asked for.
  griffin_finish_reason finish_reason;
  griffin_status status;  ///< With the next, why it failed.
  const char* error;      ///< Null unless it did.
} griffin_update;

griffin_status griffin_engine_create(const griffin_model* model, griffin_engine** engine);
griffin_status griffin_engine_free(griffin_engine* engine);

/// Requests are numbered from 0. They take no callbacks.
griffin_status griffin_engine_add(griffin_engine* engine, const griffin_request* request,
                                  int64_t* number);
/// Runs the model once, unless there is news already. While it reads prompts there may be none.
/// The updates are the engine's, and last until its next step, so let one thread do the stepping.
griffin_status griffin_engine_step(griffin_engine* engine, const griffin_update** updates,
                                   int64_t* count);
/// The next step reports its end.
griffin_status griffin_engine_cancel(griffin_engine* engine, int64_t number);
/// The requests whose end no step has yet returned.
griffin_status griffin_engine_get_size(const griffin_engine* engine, int64_t* size);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming)

#endif
