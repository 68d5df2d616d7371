#include "griffin/nn/qkv_projection.h"

#include <cmath>
#include <limits>

#include "core/arguments.h"
#include "core/fail.h"
#include "griffin/nn/paged_attention.h"
#include "nn/common/shapes.h"
#include "nn/dense/input_norm.h"
#include "nn/dense/weight_access.h"

namespace griffin::nn {
namespace {

constexpr std::string_view kQkvProjection = "qkv_projection";

/// What follows the product.
struct HeadsCall {
  const ConstTensorView& slots;
  const TensorView& k_cache;
  const TensorView& v_cache;
  const TensorView& out;
  const std::optional<Rotation>& rotation;

  [[nodiscard]] std::int64_t tokens() const { return out.shape[0]; }
  [[nodiscard]] std::int64_t kv_heads() const { return k_cache.shape[2]; }
  [[nodiscard]] std::int64_t head_dim() const { return k_cache.shape[3]; }
  [[nodiscard]] std::int64_t heads() const { return out.shape[1] / head_dim() - 2 * kv_heads(); }

  void check_caches(const Workspace& workspace) const {
    check_operands(kQkvProjection, {{"out", out}, {"k_cache", k_cache}, {"v_cache", v_cache}},
                   workspace);
    if (k_cache.shape.rank() != 4 || head_dim() == 0 || out.shape[1] % head_dim() != 0 ||
        heads() < 0) {
      core::fail(kQkvProjection,
                 "k_cache has shape {}, but must be [blocks, block_size, kv_heads, head_dim], "
                 "where the weight's {} rows are (heads + 2 * kv_heads) * head_dim",
                 to_string(k_cache.shape), out.shape[1]);
    }
    core::check_shape(kQkvProjection, "v_cache", v_cache, k_cache.shape);
    check_writable(kQkvProjection, {"k_cache", k_cache});
    check_writable(kQkvProjection, {"v_cache", v_cache});
    if (k_cache.data == v_cache.data && k_cache.numel() > 0)
      core::fail(kQkvProjection, "v_cache starts where k_cache does");
    check_clear_of_caches({"out", out});
    check_token_indices({"slots", slots});
  }

  void check_rotation() const {
    if (!rotation) return;
    const auto& [positions, frequencies, options] = *rotation;
    check_token_indices({"positions", positions});
    core::check_same_device(kQkvProjection, "frequencies", frequencies, "out", out.device);
    core::check_view(kQkvProjection, "frequencies", frequencies);
    core::check_dtype(kQkvProjection, "frequencies", frequencies, DType::float32);
    if (head_dim() % 2 != 0)
      core::fail(kQkvProjection, "head_dim is {}, but must be even for a rotation", head_dim());
    if (frequencies.shape.rank() != 1 || frequencies.shape[0] > head_dim() / 2) {
      core::fail(kQkvProjection, "frequencies has shape {}, but must be [at most {}]",
                 to_string(frequencies.shape), head_dim() / 2);
    }
    core::check_disjoint(kQkvProjection, "out", out, "frequencies", frequencies);
    check_clear_of_caches({"frequencies", frequencies});
    if (!std::isfinite(options.scale))
      core::fail(kQkvProjection, "scale is {}, but must be finite", options.scale);
    if (options.pairing != RopePairing::halves && options.pairing != RopePairing::interleaved) {
      core::fail(kQkvProjection, "pairing is {}, which names none",
                 static_cast<int>(options.pairing));
    }
  }

  void check_clear_of_caches(const Operand& other) const {
    core::check_disjoint(kQkvProjection, "k_cache", k_cache, other.name, other.view);
    core::check_disjoint(kQkvProjection, "v_cache", v_cache, other.name, other.view);
  }

  void check_token_indices(const Operand& indices) const {
    check_indices(kQkvProjection, indices, {"out", out});
    core::check_shape(kQkvProjection, indices.name, indices.view, {tokens()});
    core::check_disjoint(kQkvProjection, "out", out, indices.name, indices.view);
    check_clear_of_caches(indices);
  }

  /// Empty unless an epilogue can do it.
  [[nodiscard]] std::optional<FusedHeads> as_fusion() const {
    if (head_dim() % 2 != 0 || k_cache.numel() == 0) return std::nullopt;
    const std::int64_t capacity = k_cache.shape[0] * k_cache.shape[1];
    if (capacity > std::numeric_limits<int>::max()) return std::nullopt;
    const auto fused = [](const TensorView& cache) {
      return FusedCache{cache.data, cache.strides[0], cache.strides[1], cache.strides[2],
                        cache.strides[3]};
    };
    FusedHeads fusion{.head_dim = static_cast<int>(head_dim()),
                      .heads = static_cast<int>(heads()),
                      .kv_heads = static_cast<int>(kv_heads()),
                      .slot = IntegerColumn::of(slots),
                      .block_size = static_cast<int>(k_cache.shape[1]),
                      .capacity = static_cast<int>(capacity),
                      .keys = fused(k_cache),
                      .values = fused(v_cache)};
    if (!rotation) return fusion;
    const auto& [positions, frequencies, options] = *rotation;
    if (options.pairing != RopePairing::halves || 2 * frequencies.shape[0] != head_dim() ||
        frequencies.strides[0] != 1) {
      return std::nullopt;
    }
    fusion.frequencies = static_cast<const float*>(frequencies.data);
    fusion.scale = options.scale;
    fusion.position = IntegerColumn::of(positions);
    return fusion;
  }

  /// [tokens, count, head_dim]
  [[nodiscard]] TensorView some_heads(std::int64_t first, std::int64_t count) const {
    const std::int64_t head_stride = head_dim() * out.strides[1];
    return {static_cast<std::byte*>(out.data) + first * head_stride * element_size(out.dtype),
            out.dtype,
            {tokens(), count, head_dim()},
            {out.strides[0], head_stride, out.strides[1]},
            out.device};
  }

  void run_operators(StreamView stream) const {
    if (rotation) {
      const auto& [positions, frequencies, options] = *rotation;
      const TensorView turned(out.data, out.dtype, {1, heads() + kv_heads(), tokens(), head_dim()},
                              {0, head_dim() * out.strides[1], out.strides[0], out.strides[1]},
                              out.device);
      rope(turned,
           {positions.data, positions.dtype, {1, tokens()}, {0, positions.strides[0]}, out.device},
           frequencies, turned, options, stream);
    }
    append_paged_kv(some_heads(heads(), kv_heads()), some_heads(heads() + kv_heads(), kv_heads()),
                    slots, k_cache, v_cache, stream);
  }
};

}  // namespace

void qkv_projection(const ConstTensorView& x, const WeightView& weight,
                    const std::optional<ConstTensorView>& bias, const ConstTensorView& slots,
                    const TensorView& k_cache, const TensorView& v_cache, const TensorView& out,
                    const QkvOptions& options, const Workspace& workspace, StreamView stream) {
  const ConstTensorView& matrix = detail::WeightAccess::view(weight);
  check_mixed_operands(kQkvProjection, {{"x", x}, {"out", out}}, {{"weight", matrix}}, workspace);
  check_is_matrix(kQkvProjection, {"x", x.shape});
  check_weight(kQkvProjection, {"x", x.shape}, {"weight", matrix.shape}, "out");
  check_output(kQkvProjection, out, {"x", x}, {"weight", matrix}, {x.shape[0], matrix.shape[0]});
  check_bias(kQkvProjection, "bias", bias, matrix, out, workspace);
  check_input_norm(kQkvProjection, options.norm, x, out, workspace);
  const HeadsCall heads{slots, k_cache, v_cache, out, options.rotation};
  heads.check_caches(workspace);
  heads.check_rotation();
  heads.check_clear_of_caches({"x", x});
  heads.check_clear_of_caches({"weight", matrix});
  if (bias) heads.check_clear_of_caches({"bias", *bias});
  if (options.norm) heads.check_clear_of_caches({"norm_weight", options.norm->weight});
  if (out.numel() == 0) return;

  Layer layer{.weight = weight, .bias = bias};
  const NormedInput input(kQkvProjection, x, options.norm, layer, workspace, stream);
  layer.fusions.heads = heads.as_fusion().value_or(FusedHeads{});
  if (!takes_fusions(kQkvProjection, x, layer)) layer.fusions.heads = {};
  run_one_layer(kQkvProjection, input.view(), layer, out, input.spare_workspace(), stream);
  if (layer.fusions.heads.head_dim == 0) heads.run_operators(stream);
}

}  // namespace griffin::nn
