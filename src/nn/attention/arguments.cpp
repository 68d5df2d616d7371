#include "nn/attention/arguments.h"

#include <cmath>

#include "core/arguments.h"
#include "core/fail.h"
#include "nn/attention/problem.h"
#include "nn/common/checks.h"
#include "nn/common/shapes.h"

namespace griffin::nn::attend {
namespace {

using core::fail;

/// For an input whose type is not q's.
void check_side_input(const Operand& input, const ConstTensorView& out,
                      const Workspace& workspace) {
  core::check_same_device(kOperation, input.name, input.view, "q", out.device);
  core::check_view(kOperation, input.name, input.view);
  core::check_disjoint(kOperation, "out", out, input.name, input.view);
  if (workspace.data == nullptr) return;
  core::check_disjoint(kOperation, "workspace",
                       {workspace.data, DType::uint8, {workspace.size}, workspace.device},
                       input.name, input.view);
}

void check_mask(const ConstTensorView& mask, const Dims& scores, DType dtype) {
  if (mask.dtype != DType::boolean && mask.dtype != DType::float32 && mask.dtype != dtype) {
    fail(kOperation, "mask is {}, but must be {}, float32 or q's type", to_string(mask.dtype),
         to_string(DType::boolean));
  }
  bool broadcasts = mask.shape.rank() <= scores.rank();
  for (int axis = -1; broadcasts && -axis <= mask.shape.rank(); --axis) {
    broadcasts = mask.shape[axis] == 1 || mask.shape[axis] == scores[axis];
  }
  if (broadcasts) return;
  fail(kOperation, "mask has shape {}, which does not broadcast to {}", to_string(mask.shape),
       to_string(scores));
}

void check_value_dim(std::int64_t value_dim, std::int64_t head_dim) {
  if (value_dim > kLargestHeadDim) {
    fail(kOperation, "v has value_dim {}, but the most is {}", value_dim, kLargestHeadDim);
  }
  if (head_dim == 0 && value_dim > 0) {
    fail(kOperation, "q has head_dim 0, which gives no scores for v's value_dim {}", value_dim);
  }
}

void check_numbers(const AttentionOptions& options) {
  if (options.scale && !std::isfinite(*options.scale)) {
    fail(kOperation, "scale is {}, but must be finite", *options.scale);
  }
  if (options.window && *options.window < 1) {
    fail(kOperation, "window is {}, but must be at least 1", *options.window);
  }
  if (options.softcap && (!std::isfinite(*options.softcap) || *options.softcap <= 0)) {
    fail(kOperation, "softcap is {}, but must be positive and finite", *options.softcap);
  }
}

}  // namespace

void check_query_shape(const Dims& shape) {
  check_is_query(shape);
  if (shape[3] > kLargestHeadDim) {
    fail(kOperation, "q has head_dim {}, but the most is {}", shape[3], kLargestHeadDim);
  }
  const double rows =
      static_cast<double>(shape[0]) * static_cast<double>(shape[1]) * static_cast<double>(shape[2]);
  if (rows > kMostRows) {
    fail(kOperation, "q has shape {}, but its heads together may have at most {} queries",
         to_string(shape), kMostRows);
  }
}

void check_arguments(const ConstTensorView& q, const ConstTensorView& k, const ConstTensorView& v,
                     const ConstTensorView& out, const AttentionOptions& options,
                     const Workspace& workspace) {
  check_operands(kOperation, {{"q", q}, {"k", k}, {"v", v}, {"out", out}}, workspace);
  check_query_shape(q.shape);
  if (k.shape.rank() == 4 && k.shape[2] > kMostRows) {
    fail(kOperation, "k has {} keys, but the most is {}", k.shape[2], kMostRows);
  }
  const Dims result = attention_shape(q.shape, k.shape, v.shape);
  check_value_dim(v.shape[3], q.shape[3]);
  core::check_shape(kOperation, "out", out, result);
  check_writable(kOperation, {"out", out});
  core::check_disjoint(kOperation, "out", out, "q", q);
  core::check_disjoint(kOperation, "out", out, "k", k);
  core::check_disjoint(kOperation, "out", out, "v", v);

  check_numbers(options);
  if (options.mask) {
    check_side_input({"mask", *options.mask}, out, workspace);
    check_mask(*options.mask, {q.shape[0], q.shape[1], q.shape[2], k.shape[2]}, q.dtype);
  }
  if (options.key_lengths) {
    check_side_input({"key_lengths", *options.key_lengths}, out, workspace);
    check_indices(kOperation, {"key_lengths", *options.key_lengths}, {"q", q});
    core::check_shape(kOperation, "key_lengths", *options.key_lengths, {q.shape[0]});
  }
}

}  // namespace griffin::nn::attend
