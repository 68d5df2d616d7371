/// All that lies between a decoder's residual stream and `paged_attention`.
#pragma once

#include <optional>

#include "griffin/nn/dense.h"

namespace griffin::nn {

/// The arguments of `rope`, for a ragged batch.
struct Rotation {
  ConstTensorView positions;    ///< int32 or int64 [tokens].
  ConstTensorView frequencies;  ///< float32 [pairs], at most head_dim / 2.
  RopeOptions options{};
};

struct QkvOptions {
  std::optional<InputNorm> norm{};
  std::optional<Rotation> rotation{};  ///< Of q and k.
};

/// `linear`, then `rope` on q and k, then `append_paged_kv` of k and v. For one token and a packed
/// weight, Hopper does it all in one kernel.
///
/// x: [tokens, hidden]; weight: [(heads + 2·kv_heads)·head_dim, hidden], the rows of q, k and v in
/// that order; out: [tokens, the same], which gets all three. `slots` and the caches, which give
/// kv_heads and head_dim, are those of `append_paged_kv`. Its workspace is that of `linear`.
void qkv_projection(const ConstTensorView& x, const WeightView& weight,
                    const std::optional<ConstTensorView>& bias, const ConstTensorView& slots,
                    const TensorView& k_cache, const TensorView& v_cache, const TensorView& out,
                    const QkvOptions& options = {}, const Workspace& workspace = {},
                    StreamView stream = {});

/// RMSNorm of each head of q and of k, as in Qwen3 and Gemma 3.
struct HeadNorms {
  ConstTensorView q_weight;  ///< [head_dim], as is the next.
  ConstTensorView k_weight;
  float eps = 1e-5F;
};

struct PrepareQkvOptions {
  std::optional<HeadNorms> norms{};
  std::optional<Rotation> rotation{};  ///< Of q and k, after their norms.
};

/// What `qkv_projection` does after its product, with norms on q and k if they are given. `x` and
/// `out` have the shape of its result, and may be the same tensor. On a GPU, the usual heads take
/// one kernel.
void prepare_qkv(const ConstTensorView& x, const ConstTensorView& slots, const TensorView& k_cache,
                 const TensorView& v_cache, const TensorView& out,
                 const PrepareQkvOptions& options = {}, StreamView stream = {});

}  // namespace griffin::nn
