#pragma once

#include <optional>
#include <string_view>

#include "griffin/nn/qkv_projection.h"
#include "nn/common/checks.h"
#include "nn/dense/fusions.h"

namespace griffin::nn {

/// What follows the product that gives q, k and v: norms on the heads, RoPE and the cache's append.
struct HeadsCall {
  std::string_view operation;
  const ConstTensorView& slots;
  const TensorView& k_cache;
  const TensorView& v_cache;
  const TensorView& out;  ///< A matrix.
  PrepareQkvOptions options;

  void check(const Workspace& workspace) const;
  void check_clear_of_caches(const Operand& other) const;

  /// All of it but the norms, for an epilogue. Empty if none can do it.
  [[nodiscard]] std::optional<FusedHeads> as_fusion() const;

  /// From `x`, which may be `out`. They are not empty.
  void run(const ConstTensorView& x, StreamView stream) const;

  [[nodiscard]] std::int64_t tokens() const { return out.shape[0]; }
  [[nodiscard]] std::int64_t kv_heads() const { return k_cache.shape[2]; }
  [[nodiscard]] std::int64_t head_dim() const { return k_cache.shape[3]; }
  [[nodiscard]] std::int64_t heads() const { return out.shape[1] / head_dim() - 2 * kv_heads(); }
};

}  // namespace griffin::nn
