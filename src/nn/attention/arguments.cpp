#include "nn/attention/arguments.h"

#include <algorithm>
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
void check_side_input(std::string_view operation, const Operand& input, const ConstTensorView& out,
                      const Workspace& workspace) {
  core::check_same_device(operation, input.name, input.view, "q", out.device);
  core::check_view(operation, input.name, input.view);
  core::check_disjoint(operation, "out", out, input.name, input.view);
  if (workspace.data == nullptr) return;
  core::check_disjoint(operation, "workspace",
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

void check_value_dim(std::string_view operation, std::int64_t value_dim, std::int64_t head_dim) {
  if (value_dim > kLargestHeadDim) {
    fail(operation, "v has value_dim {}, but the most is {}", value_dim, kLargestHeadDim);
  }
  if (head_dim == 0 && value_dim > 0) {
    fail(operation, "q has head_dim 0, which gives no scores for v's value_dim {}", value_dim);
  }
}

template <class Options>
void check_numbers(std::string_view operation, const Options& options) {
  if (options.scale && !std::isfinite(*options.scale)) {
    fail(operation, "scale is {}, but must be finite", *options.scale);
  }
  if (options.window && *options.window < 1) {
    fail(operation, "window is {}, but must be at least 1", *options.window);
  }
  if (options.softcap && (!std::isfinite(*options.softcap) || *options.softcap <= 0)) {
    fail(operation, "softcap is {}, but must be positive and finite", *options.softcap);
  }
}

void check_ragged_shapes(const RaggedOperands& call, const Operand& keys, const Operand& values) {
  const std::string_view operation = call.operation;
  const Dims& q = call.q.shape;
  const Dims& k = call.k.shape;
  const Dims& v = call.v.shape;
  if (q.rank() != 3) {
    fail(operation, "q has shape {}, but must be [tokens, heads, head_dim]", to_string(q));
  }
  if (q[2] > kLargestHeadDim) {
    fail(operation, "q has head_dim {}, but the most is {}", q[2], kLargestHeadDim);
  }
  if (static_cast<double>(q[0]) * static_cast<double>(q[1]) > kMostRows) {
    fail(operation, "q has shape {}, but its heads together may have at most {} queries",
         to_string(q), kMostRows);
  }
  const bool paged = call.block_table != nullptr;
  if (k.rank() != (paged ? 4 : 3) || k[-1] != q[2] || (!paged && k[0] != q[0])) {
    fail(operation, "{} has shape {}, but must be [{}, kv_heads, {}] to match q's {}", keys.name,
         to_string(k), paged ? "blocks, block_size" : std::to_string(q[0]), q[2], to_string(q));
  }
  if (paged && std::max(k[0], k[1]) > kMostRows) {
    fail(operation, "{} has shape {}, but blocks and block_size are at most {}", keys.name,
         to_string(k), kMostRows);
  }
  if (q[1] != 0 && (k[-2] == 0 || q[1] % k[-2] != 0)) {
    fail(operation, "{} has {} heads, which does not divide q's {}", keys.name, k[-2], q[1]);
  }
  if (v.rank() != k.rank() || !std::equal(k.begin(), k.end() - 1, v.begin())) {
    fail(operation, "{} has shape {}, but only its last axis may differ from {}'s {}", values.name,
         to_string(v), keys.name, to_string(k));
  }
  check_value_dim(operation, v[-1], q[2]);
  core::check_shape(operation, "out", call.out, {q[0], q[1], v[-1]});
}

void check_sequences(const RaggedOperands& call, const Workspace& workspace) {
  const std::string_view operation = call.operation;
  const auto check = [&](const Operand& indices) {
    check_side_input(operation, indices, call.out, workspace);
    check_indices(operation, indices, {"q", call.q});
  };
  check({"query_starts", call.query_starts});
  const Dims& starts = call.query_starts.shape;
  if (starts.rank() != 1 || starts[0] < 1 || starts[0] > kMostRows) {
    fail(operation, "query_starts has shape {}, but must be [sequences + 1]", to_string(starts));
  }
  if (call.block_table == nullptr) return;
  const std::int64_t sequences = starts[0] - 1;
  check({"key_lengths", *call.key_lengths});
  core::check_shape(operation, "key_lengths", *call.key_lengths, {sequences});
  check({"block_table", *call.block_table});
  const Dims& table = call.block_table->shape;
  if (table.rank() != 2 || table[0] != sequences) {
    fail(operation, "block_table has shape {}, but must be [{}, max_blocks]", to_string(table),
         sequences);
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
  check_value_dim(kOperation, v.shape[3], q.shape[3]);
  core::check_shape(kOperation, "out", out, result);
  check_writable(kOperation, {"out", out});
  core::check_disjoint(kOperation, "out", out, "q", q);
  core::check_disjoint(kOperation, "out", out, "k", k);
  core::check_disjoint(kOperation, "out", out, "v", v);

  check_numbers(kOperation, options);
  if (options.mask) {
    check_side_input(kOperation, {"mask", *options.mask}, out, workspace);
    check_mask(*options.mask, {q.shape[0], q.shape[1], q.shape[2], k.shape[2]}, q.dtype);
  }
  if (options.key_lengths) {
    check_side_input(kOperation, {"key_lengths", *options.key_lengths}, out, workspace);
    check_indices(kOperation, {"key_lengths", *options.key_lengths}, {"q", q});
    core::check_shape(kOperation, "key_lengths", *options.key_lengths, {q.shape[0]});
  }
}

void check_arguments(const RaggedOperands& operands, const RaggedAttentionOptions& options,
                     const Workspace& workspace) {
  const std::string_view operation = operands.operation;
  const bool paged = operands.block_table != nullptr;
  const ConstTensorView out = operands.out;
  const Operand q{"q", operands.q};
  const Operand k{paged ? "k_cache" : "k", operands.k};
  const Operand v{paged ? "v_cache" : "v", operands.v};
  check_operands(operation, {q, k, v, {"out", out}}, workspace);
  check_ragged_shapes(operands, k, v);
  check_writable(operation, {"out", out});
  for (const Operand& input : {q, k, v}) {
    core::check_disjoint(operation, "out", out, input.name, input.view);
  }
  check_sequences(operands, workspace);
  check_numbers(operation, options);
  if (options.max_queries && *options.max_queries < 1) {
    fail(operation, "max_queries is {}, but must be at least 1", *options.max_queries);
  }
}

}  // namespace griffin::nn::attend
