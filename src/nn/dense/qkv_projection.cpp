#include "griffin/nn/qkv_projection.h"

#include "core/arguments.h"
#include "nn/common/shapes.h"
#include "nn/dense/heads_call.h"
#include "nn/dense/input_norm.h"
#include "nn/dense/weight_access.h"

namespace griffin::nn {
namespace {

constexpr std::string_view kQkvProjection = "qkv_projection";
constexpr std::string_view kPrepareQkv = "prepare_qkv";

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
  const HeadsCall heads{kQkvProjection, slots, k_cache,
                        v_cache,        out,   {.rotation = options.rotation}};
  heads.check(workspace);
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
  if (layer.fusions.heads.head_dim == 0) heads.run(out, stream);
}

void prepare_qkv(const ConstTensorView& x, const ConstTensorView& slots, const TensorView& k_cache,
                 const TensorView& v_cache, const TensorView& out, const PrepareQkvOptions& options,
                 StreamView stream) {
  check_operands(kPrepareQkv, {{"x", x}, {"out", out}}, {});
  check_is_matrix(kPrepareQkv, {"x", x.shape});
  core::check_shape(kPrepareQkv, "out", out, x.shape);
  check_writable(kPrepareQkv, {"out", out});
  check_same_or_disjoint(kPrepareQkv, {"out", out}, {"x", x});
  const HeadsCall heads{kPrepareQkv, slots, k_cache, v_cache, out, options};
  heads.check({});
  heads.check_clear_of_caches({"x", x});
  if (out.numel() > 0) heads.run(x, stream);
}

}  // namespace griffin::nn
