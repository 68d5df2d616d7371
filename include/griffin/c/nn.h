/// Transformer operators. griffin/griffin.h has the rules of every call, and the headers of
/// griffin/nn/ each operator's shapes, types and aliasing.
#ifndef GRIFFIN_C_NN_H
#define GRIFFIN_C_NN_H

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C.
#include "griffin/c/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

// Element-wise operators, and those that move rows: griffin/nn/elementwise.h.

griffin_status griffin_nn_relu(const griffin_tensor* x, const griffin_tensor* out,
                               griffin_stream stream);
griffin_status griffin_nn_silu(const griffin_tensor* x, const griffin_tensor* out,
                               griffin_stream stream);
griffin_status griffin_nn_gelu(const griffin_tensor* x, const griffin_tensor* out,
                               griffin_stream stream);
griffin_status griffin_nn_gelu_tanh(const griffin_tensor* x, const griffin_tensor* out,
                                    griffin_stream stream);
griffin_status griffin_nn_add(const griffin_tensor* x, const griffin_tensor* y,
                              const griffin_tensor* out, griffin_stream stream);
griffin_status griffin_nn_add_bias(const griffin_tensor* x, const griffin_tensor* bias,
                                   const griffin_tensor* out, griffin_stream stream);
griffin_status griffin_nn_silu_mul(const griffin_tensor* gate, const griffin_tensor* up,
                                   const griffin_tensor* out, griffin_stream stream);
griffin_status griffin_nn_gelu_tanh_mul(const griffin_tensor* gate, const griffin_tensor* up,
                                        const griffin_tensor* out, griffin_stream stream);

/// A model's `rope_theta` and `rope_scaling`. Zero or null gives the value in the comment.
typedef struct griffin_nn_rope_config {
  size_t struct_size;
  double theta;                              ///< 10000
  const char* rope_type;                     ///< "default"
  double factor;                             ///< 1
  double low_freq_factor;                    ///< 1
  double high_freq_factor;                   ///< 4
  int64_t original_max_position_embeddings;  ///< 8192
  double beta_fast;                          ///< 32
  double beta_slow;                          ///< 1
  int64_t no_truncate;                       ///< For a config whose `truncate` is false.
} griffin_nn_rope_config;

/// out: float32 [head_dim / 2], contiguous and on the host. `config` may be null.
griffin_status griffin_nn_rope_frequencies(int64_t head_dim, const griffin_nn_rope_config* config,
                                           const griffin_tensor* out);

typedef struct griffin_nn_rope_options {
  size_t struct_size;
  int32_t interleaved;  ///< Pairs x[2i] with x[2i + 1], and not x[i] with x[i + pairs].
  float scale;          ///< YaRN's `attention_factor`. Zero is 1.
} griffin_nn_rope_options;

griffin_status griffin_nn_rope(const griffin_tensor* x, const griffin_tensor* positions,
                               const griffin_tensor* frequencies, const griffin_tensor* out,
                               const griffin_nn_rope_options* options, griffin_stream stream);
griffin_status griffin_nn_append_kv(const griffin_tensor* k, const griffin_tensor* v,
                                    const griffin_tensor* positions, const griffin_tensor* k_cache,
                                    const griffin_tensor* v_cache, griffin_stream stream);

// Matrix products and the layers made of them: griffin/nn/dense.h.

/// A copy of a weight, in the order that its device reads fastest. Threads and streams may share
/// it.
typedef struct griffin_nn_packed_weight griffin_nn_packed_weight;

griffin_status griffin_nn_packed_weight_create(const griffin_tensor* weight, griffin_stream stream,
                                               griffin_nn_packed_weight** packed);
griffin_status griffin_nn_packed_weight_free(griffin_nn_packed_weight* packed);

/// How a packed weight is quantised. griffin/nn/quantization.h has each one's formula.
typedef int32_t griffin_nn_scheme;
enum {
  GRIFFIN_NN_NOT_QUANTIZED = 0,
  GRIFFIN_NN_INT4 = 1,
  GRIFFIN_NN_INT8 = 2,
  GRIFFIN_NN_FP8 = 3,
  GRIFFIN_NN_Q4_K = 4,
  GRIFFIN_NN_Q5_K = 5,
  GRIFFIN_NN_Q6_K = 6
};

/// As a group's size: one scale a row.
enum { GRIFFIN_NN_WHOLE_ROW = -1 };

typedef struct griffin_nn_quantize_options {
  size_t struct_size;
  int64_t group;  ///< A power of two from 32, or a whole row. Zero is 32, and for fp8 a whole row.
  int32_t zero_points;
  int32_t fp8_activations;
} griffin_nn_quantize_options;

/// A copy in int4, int8 or fp8. It waits for `stream`.
griffin_status griffin_nn_packed_weight_quantize(const griffin_tensor* weight,
                                                 griffin_nn_scheme scheme,
                                                 const griffin_nn_quantize_options* options,
                                                 griffin_stream stream,
                                                 griffin_nn_packed_weight** packed);

/// What some schemes have besides codes and scales, as in C++'s `QuantizedValues`.
typedef struct griffin_nn_quantized_options {
  size_t struct_size;
  int64_t group;  ///< As above.
  int64_t fp8_activations;
  const griffin_tensor* zero_points;
  const griffin_tensor* group_indices;
  const griffin_tensor* group_scales;
  const griffin_tensor* minimums;
  const griffin_tensor* group_minimums;
} griffin_nn_quantized_options;

/// Keeps a matrix that is quantised already, for activations of `dtype` on `device`. Its tensors
/// are on the host. codes: uint8 [out, in], a byte each; scales: [out, groups]. It waits for
/// `stream`.
griffin_status griffin_nn_packed_weight_from_quantized(
    griffin_nn_scheme scheme, const griffin_tensor* codes, const griffin_tensor* scales,
    const griffin_nn_quantized_options* options, griffin_dtype dtype, griffin_device device,
    griffin_stream stream, griffin_nn_packed_weight** packed);

/// The values of a quantised weight. out: [out, in], of any floating-point type.
griffin_status griffin_nn_dequantize(const griffin_nn_packed_weight* packed,
                                     const griffin_tensor* out, griffin_stream stream);

typedef struct griffin_nn_packed_weight_info {
  size_t struct_size;
  int64_t shape[2];
  int64_t bytes;
  griffin_device device;
  griffin_dtype dtype;
  griffin_nn_scheme scheme;  ///< If it is not quantised, the rest are zero too.
  int64_t group;
  griffin_dtype scale_dtype;
  int32_t zero_points;
  int64_t fp8_activations;
} griffin_nn_packed_weight_info;

griffin_status griffin_nn_packed_weight_get_info(const griffin_nn_packed_weight* packed,
                                                 griffin_nn_packed_weight_info* info);

/// An [out, in] matrix. Set one of the two, and leave the other null.
typedef struct griffin_nn_weight {
  const griffin_tensor* tensor;
  const griffin_nn_packed_weight* packed;
} griffin_nn_weight;

griffin_status griffin_nn_embedding(const griffin_tensor* ids, const griffin_nn_weight* weight,
                                    const griffin_tensor* out, griffin_stream stream);

griffin_status griffin_nn_matmul(const griffin_tensor* a, const griffin_tensor* b,
                                 const griffin_tensor* out, const griffin_workspace* workspace,
                                 griffin_stream stream);
griffin_status griffin_nn_matmul_workspace_size(int64_t rows, int64_t depth, int64_t columns,
                                                griffin_dtype dtype, griffin_device device,
                                                int64_t* bytes);

typedef int32_t griffin_nn_activation;
enum {
  GRIFFIN_NN_NO_ACTIVATION = 0,
  GRIFFIN_NN_SILU = 1,
  GRIFFIN_NN_GELU = 2,
  GRIFFIN_NN_GELU_TANH = 3,
  GRIFFIN_NN_RELU = 4
};

/// Makes an operator read the RMS norm of x in place of x.
typedef struct griffin_nn_input_norm {
  const griffin_tensor* weight;
  double eps;
} griffin_nn_input_norm;

/// What such a norm adds to its operator's workspace.
griffin_status griffin_nn_input_norm_workspace_size(int64_t tokens, int64_t in_features,
                                                    griffin_dtype dtype, int64_t* bytes);

typedef struct griffin_nn_linear_options {
  size_t struct_size;
  const griffin_tensor* residual;  ///< Added last. It may be `out` itself.
  const griffin_nn_input_norm* norm;
} griffin_nn_linear_options;

/// out = activation(x·weightᵀ + bias) + residual. `bias` may be null.
griffin_status griffin_nn_linear(const griffin_tensor* x, const griffin_nn_weight* weight,
                                 const griffin_tensor* bias, griffin_nn_activation activation,
                                 const griffin_tensor* out,
                                 const griffin_nn_linear_options* options,
                                 const griffin_workspace* workspace, griffin_stream stream);
griffin_status griffin_nn_linear_workspace_size(int64_t tokens, int64_t in_features,
                                                int64_t out_features, griffin_dtype dtype,
                                                griffin_device device, int64_t* bytes);

typedef struct griffin_nn_ffn_options {
  size_t struct_size;
  const griffin_tensor* residual;  ///< As above.
} griffin_nn_ffn_options;

/// out = activation(x·w1ᵀ + b1)·w2ᵀ + b2 + residual. The biases may be null.
griffin_status griffin_nn_ffn(const griffin_tensor* x, const griffin_nn_weight* w1,
                              const griffin_tensor* b1, griffin_nn_activation activation,
                              const griffin_nn_weight* w2, const griffin_tensor* b2,
                              const griffin_tensor* out, const griffin_nn_ffn_options* options,
                              const griffin_workspace* workspace, griffin_stream stream);
griffin_status griffin_nn_ffn_workspace_size(int64_t tokens, int64_t hidden, int64_t intermediate,
                                             griffin_dtype dtype, griffin_device device,
                                             int64_t* bytes);

typedef struct griffin_nn_swiglu_options {
  size_t struct_size;
  const griffin_tensor* residual;  ///< As above.
  const griffin_nn_input_norm* norm;
} griffin_nn_swiglu_options;

/// out = (silu(x·gateᵀ) * (x·upᵀ))·downᵀ
griffin_status griffin_nn_swiglu_mlp(const griffin_tensor* x, const griffin_nn_weight* gate,
                                     const griffin_nn_weight* up, const griffin_nn_weight* down,
                                     const griffin_tensor* out,
                                     const griffin_nn_swiglu_options* options,
                                     const griffin_workspace* workspace, griffin_stream stream);
griffin_status griffin_nn_swiglu_mlp_workspace_size(int64_t tokens, int64_t hidden,
                                                    int64_t intermediate, griffin_dtype dtype,
                                                    griffin_device device, int64_t* bytes);

// Variance, norms, softmax and pooling: griffin/nn/reductions.h.

griffin_status griffin_nn_variance(const griffin_tensor* x, int64_t ddof, const griffin_tensor* out,
                                   const griffin_workspace* workspace, griffin_stream stream);
griffin_status griffin_nn_variance_workspace_size(int64_t count, griffin_dtype dtype,
                                                  griffin_device device, int64_t* bytes);

typedef struct griffin_nn_norm_options {
  size_t struct_size;
  const griffin_tensor* residual;      ///< What is normalised is then x + residual.
  const griffin_tensor* residual_out;  ///< Receives that sum.
} griffin_nn_norm_options;

/// `weight` and `bias` may be null.
griffin_status griffin_nn_layer_norm(const griffin_tensor* x, const griffin_tensor* weight,
                                     const griffin_tensor* bias, float eps,
                                     const griffin_tensor* out,
                                     const griffin_nn_norm_options* options, griffin_stream stream);
/// `weight` may be null.
griffin_status griffin_nn_rms_norm(const griffin_tensor* x, const griffin_tensor* weight, float eps,
                                   const griffin_tensor* out,
                                   const griffin_nn_norm_options* options, griffin_stream stream);
griffin_status griffin_nn_softmax(const griffin_tensor* x, const griffin_tensor* out,
                                  griffin_stream stream);

typedef int32_t griffin_nn_pooling;
enum {
  GRIFFIN_NN_POOL_FIRST = 0,
  GRIFFIN_NN_POOL_LAST = 1,
  GRIFFIN_NN_POOL_MAX = 2,
  GRIFFIN_NN_POOL_MEAN = 3,
  GRIFFIN_NN_POOL_MEAN_SQRT_LENGTH = 4,
  GRIFFIN_NN_POOL_WEIGHTED_MEAN = 5
};

griffin_status griffin_nn_pool(const griffin_tensor* x, const griffin_tensor* starts,
                               griffin_nn_pooling pooling, const griffin_tensor* out,
                               griffin_stream stream);

// Attention: griffin/nn/attention.h and paged_attention.h.

typedef struct griffin_nn_attention_options {
  size_t struct_size;
  int64_t causal;  ///< Aligned at the last query.
  int64_t window;  ///< Zero is none.
  float scale;     ///< Zero is 1 / sqrt(head_dim).
  float softcap;   ///< Zero is none.
  const griffin_tensor* mask;
  const griffin_tensor* key_lengths;
} griffin_nn_attention_options;

griffin_status griffin_nn_attention(const griffin_tensor* q, const griffin_tensor* k,
                                    const griffin_tensor* v, const griffin_tensor* out,
                                    const griffin_nn_attention_options* options,
                                    const griffin_workspace* workspace, griffin_stream stream);
griffin_status griffin_nn_attention_workspace_size(int64_t batch, int64_t heads, int64_t queries,
                                                   int64_t head_dim, griffin_dtype dtype,
                                                   griffin_device device, int64_t* bytes);

/// The first four are as above.
typedef struct griffin_nn_ragged_attention_options {
  size_t struct_size;
  int64_t causal;
  int64_t window;
  float scale;
  float softcap;
  int64_t max_queries;  ///< Of one sequence. Zero is no limit.
  int64_t indices_are_final;
} griffin_nn_ragged_attention_options;

griffin_status griffin_nn_paged_attention(
    const griffin_tensor* q, const griffin_tensor* k_cache, const griffin_tensor* v_cache,
    const griffin_tensor* query_starts, const griffin_tensor* key_lengths,
    const griffin_tensor* block_table, const griffin_tensor* out,
    const griffin_nn_ragged_attention_options* options, const griffin_workspace* workspace,
    griffin_stream stream);
griffin_status griffin_nn_append_paged_kv(const griffin_tensor* k, const griffin_tensor* v,
                                          const griffin_tensor* slots,
                                          const griffin_tensor* k_cache,
                                          const griffin_tensor* v_cache, griffin_stream stream);
griffin_status griffin_nn_ragged_attention(const griffin_tensor* q, const griffin_tensor* k,
                                           const griffin_tensor* v,
                                           const griffin_tensor* query_starts,
                                           const griffin_tensor* out,
                                           const griffin_nn_ragged_attention_options* options,
                                           const griffin_workspace* workspace,
                                           griffin_stream stream);
griffin_status griffin_nn_ragged_attention_workspace_size(int64_t tokens, int64_t heads,
                                                          int64_t head_dim, griffin_dtype dtype,
                                                          griffin_device device, int64_t* bytes);

// From a decoder's residual stream to `paged_attention`: griffin/nn/qkv_projection.h.

typedef struct griffin_nn_qkv_options {
  size_t struct_size;
  const griffin_nn_input_norm* norm;
  /// With these two, q and k are rotated.
  const griffin_tensor* positions;
  const griffin_tensor* frequencies;
  const griffin_nn_rope_options* rope;
} griffin_nn_qkv_options;

/// `bias` may be null.
griffin_status griffin_nn_qkv_projection(const griffin_tensor* x, const griffin_nn_weight* weight,
                                         const griffin_tensor* bias, const griffin_tensor* slots,
                                         const griffin_tensor* k_cache,
                                         const griffin_tensor* v_cache, const griffin_tensor* out,
                                         const griffin_nn_qkv_options* options,
                                         const griffin_workspace* workspace, griffin_stream stream);

typedef struct griffin_nn_head_norms {
  const griffin_tensor* q_weight;
  const griffin_tensor* k_weight;
  double eps;
} griffin_nn_head_norms;

typedef struct griffin_nn_prepare_qkv_options {
  size_t struct_size;
  const griffin_nn_head_norms* norms;
  /// With these two, q and k are rotated.
  const griffin_tensor* positions;
  const griffin_tensor* frequencies;
  const griffin_nn_rope_options* rope;
} griffin_nn_prepare_qkv_options;

griffin_status griffin_nn_prepare_qkv(const griffin_tensor* x, const griffin_tensor* slots,
                                      const griffin_tensor* k_cache, const griffin_tensor* v_cache,
                                      const griffin_tensor* out,
                                      const griffin_nn_prepare_qkv_options* options,
                                      griffin_stream stream);

// From logits to tokens: griffin/nn/sampling.h.

/// Without `seeds`, every row takes its likeliest token.
typedef struct griffin_nn_sample_options {
  size_t struct_size;
  const griffin_tensor* seeds;
  const griffin_tensor* offsets;
  const griffin_tensor* temperature;
  const griffin_tensor* top_k;
  const griffin_tensor* top_p;
  const griffin_tensor* min_p;
  const griffin_tensor* repetition_penalty;
  const griffin_tensor* history;
  const griffin_tensor* history_starts;
} griffin_nn_sample_options;

griffin_status griffin_nn_sample(const griffin_tensor* logits, const griffin_tensor* out,
                                 const griffin_nn_sample_options* options,
                                 const griffin_workspace* workspace, griffin_stream stream);
griffin_status griffin_nn_sample_workspace_size(int64_t rows, int64_t vocabulary,
                                                griffin_device device, int64_t* bytes);
griffin_status griffin_nn_log_probabilities(const griffin_tensor* logits,
                                            const griffin_tensor* tokens, const griffin_tensor* out,
                                            griffin_stream stream);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming)

#endif
