#include "griffin/nn/attention.h"

#include <algorithm>
#include <cmath>

#include "core/gpu.h"
#include "core/partition.h"
#include "nn/attention/arguments.h"
#include "nn/attention/backends.h"
#include "nn/common/checks.h"
#include "nn/common/staging.h"

namespace griffin::nn {
namespace {

using attend::kOperation;
using attend::Problem;

/// A GPU's kernels move rows in vectors of 16 bytes.
int padded_size(std::int64_t head_dim, DType dtype, Device device) {
  return static_cast<int>(
      core::round_up(head_dim, device.is_cpu() ? 1 : kVectorBytes / element_size(dtype)));
}

bool is_usable_in_place(const ConstTensorView& view) {
  if (view.numel() == 0) return true;
  if (view.shape[3] > 1 && view.strides[3] != 1) return false;
  if (view.device.is_cpu()) return true;
  const auto is_whole = [&](std::int64_t elements) {
    return elements * element_size(view.dtype) % kVectorBytes == 0;
  };
  for (int axis = 0; axis < 3; ++axis) {
    if (view.shape[axis] > 1 && !is_whole(view.strides[axis])) return false;
  }
  return is_whole(view.shape[3]) && reinterpret_cast<std::intptr_t>(view.data) % kVectorBytes == 0;
}

/// An operand where it lies, or else room for it in borrowed memory, with rows padded by zeros.
template <class Void>
class Staged {
 public:
  Staged(const BasicTensorView<Void>& view, StreamView stream,
         bool keeps_values = std::is_const_v<Void>)
      : view_(view) {
    if (is_usable_in_place(view)) return;
    Dims padded = view.shape;
    padded[3] = padded_size(view.shape[3], view.dtype, view.device);
    const std::int64_t bytes = row_count(padded) * padded[3] * element_size(view.dtype);
    memory_.emplace(kOperation, bytes, view.device, Workspace{}, stream);
    view_.data = memory_->data();
    view_.strides = contiguous_strides(padded);
    if (!keeps_values) return;
    if constexpr (core::kCudaBuilt) {
      if (padded != view.shape)
        attend::fill_with_zeros(memory_->data(), bytes, view.device, stream);
    }
    copy_strided(kOperation, view,
                 {memory_->data(), view.dtype, view.shape, view_.strides, view.device}, stream);
  }

  [[nodiscard]] auto rows() const {
    using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
    // An axis of one may have any stride, and gets one that every kernel takes.
    const auto stride = [&](int axis) -> std::int64_t {
      return view_.shape[axis] > 1 ? view_.strides[axis] * element_size(view_.dtype) : kVectorBytes;
    };
    return attend::Rows<Byte>{static_cast<Byte*>(view_.data), stride(0), stride(1), stride(2)};
  }

  void deliver_to(const TensorView& out, StreamView stream) const {
    if (memory_) copy_strided(kOperation, view_, out, stream);
  }

 private:
  BasicTensorView<Void> view_;
  std::optional<core::Scratch> memory_;
};

attend::Mask broadcast(const ConstTensorView& mask) {
  const auto stride = [&](int axis) {
    const bool varies = -axis <= mask.shape.rank() && mask.shape[axis] > 1;
    return varies ? mask.strides[axis] * element_size(mask.dtype) : 0;
  };
  return {.rows = {static_cast<const std::byte*>(mask.data), stride(-4), stride(-3), stride(-2)},
          .key_stride = stride(-1),
          .dtype = mask.dtype};
}

void run(const Problem& problem, Device device, const Workspace& workspace, StreamView stream) {
  if constexpr (core::kCudaBuilt) {
    if (device.is_cuda()) return attend::run_on_gpu(problem, device, workspace, stream);
  }
  attend::run_on_cpu(problem, workspace);
}

template <class Options>
void set_options(Problem& problem, const Options& options, std::int64_t head_dim) {
  problem.scale = options.scale.value_or(static_cast<float>(1 / std::sqrt(head_dim)));
  problem.causal = options.causal;
  problem.window =
      attend::clamp_index(options.window.value_or(attend::kMostRows), attend::kMostRows);
  problem.softcap = options.softcap.value_or(0);
}

/// [blocks, tokens, heads, dim], or that without blocks, as [blocks or 1, heads, tokens, dim].
template <class Void>
BasicTensorView<Void> heads_first(const BasicTensorView<Void>& view) {
  const auto reorder = [](const Dims& dims) {
    return Dims{dims.rank() == 4 ? dims[0] : 1, dims[-2], dims[-3], dims[-1]};
  };
  return {view.data, view.dtype, reorder(view.shape), reorder(view.strides), view.device};
}

void set_table(Problem& problem, const ConstTensorView& table, const Dims& cache) {
  const std::int64_t columns = cache[0] == 0 ? 0 : std::min(table.shape[1], attend::kMostRows);
  problem.shape.keys = attend::clamp_index(columns * cache[1], attend::kMostRows);
  problem.table = {.data = problem.shape.keys == 0 ? nullptr : table.data,
                   .sequence_stride = table.strides[0],
                   .stride = table.strides[1],
                   .is_int64 = table.dtype == DType::int64,
                   .blocks = static_cast<int>(cache[0]),
                   .block_size = static_cast<int>(cache[1])};
}

void run_ragged(const attend::RaggedOperands& call, const RaggedAttentionOptions& options,
                const Workspace& workspace, StreamView stream) {
  attend::check_arguments(call, options, workspace);
  const ConstTensorView& q = call.q;
  const auto sequences = static_cast<int>(call.query_starts.shape[0] - 1);
  if (call.out.numel() == 0 || sequences == 0) return;

  const Staged staged_q(heads_first(q), stream);
  const Staged staged_k(heads_first(call.k), stream);
  const Staged staged_v(heads_first(call.v), stream);
  // A copy of out starts with its values, for the rows that belong to no sequence.
  const Staged staged_out(heads_first(call.out), stream, true);
  const auto tokens = static_cast<int>(q.shape[0]);
  const int queries = attend::clamp_index(options.max_queries.value_or(tokens), tokens);
  Problem problem{.shape = {.batch = sequences,
                            .heads = static_cast<int>(q.shape[1]),
                            .kv_heads = static_cast<int>(call.k.shape[-2]),
                            .queries = queries,
                            .keys = queries,
                            .head_dim = padded_size(q.shape[2], q.dtype, q.device),
                            .dtype = q.dtype,
                            .value_dim = padded_size(call.v.shape[-1], q.dtype, q.device)},
                  .q = staged_q.rows(),
                  .k = staged_k.rows(),
                  .v = staged_v.rows(),
                  .out = staged_out.rows(),
                  .indices_are_final = options.indices_are_final,
                  .ragged = {attend::KeyLengths::of(call.query_starts), tokens}};
  set_options(problem, options, q.shape[2]);
  if (call.block_table != nullptr) {
    problem.key_lengths = attend::KeyLengths::of(*call.key_lengths);
    set_table(problem, *call.block_table, call.k.shape);
  }
  run(problem, q.device, workspace, stream);
  // There is no check_result, since a row that is left alone may hold NaN.
  staged_out.deliver_to(heads_first(call.out), stream);
}

}  // namespace

void attention(const ConstTensorView& q, const ConstTensorView& k, const ConstTensorView& v,
               const TensorView& out, const AttentionOptions& options, const Workspace& workspace,
               StreamView stream) {
  attend::check_arguments(q, k, v, out, options, workspace);
  if (out.numel() == 0) return;

  const Staged staged_q(q, stream);
  const Staged staged_k(k, stream);
  const Staged staged_v(v, stream);
  const Staged staged_out(out, stream);
  Problem problem{.shape = {.batch = static_cast<int>(q.shape[0]),
                            .heads = static_cast<int>(q.shape[1]),
                            .kv_heads = static_cast<int>(k.shape[1]),
                            .queries = static_cast<int>(q.shape[2]),
                            .keys = static_cast<int>(k.shape[2]),
                            .head_dim = padded_size(q.shape[3], q.dtype, q.device),
                            .dtype = q.dtype,
                            .value_dim = padded_size(v.shape[3], v.dtype, v.device)},
                  .q = staged_q.rows(),
                  .k = staged_k.rows(),
                  .v = staged_v.rows(),
                  .out = staged_out.rows()};
  set_options(problem, options, q.shape[3]);
  if (options.mask) problem.mask = broadcast(*options.mask);
  if (options.key_lengths) problem.key_lengths = attend::KeyLengths::of(*options.key_lengths);
  run(problem, q.device, workspace, stream);
  staged_out.deliver_to(out, stream);
  check_result(kOperation, {"out", out}, stream);
}

std::int64_t attention_workspace_size(std::int64_t batch, std::int64_t heads, std::int64_t queries,
                                      std::int64_t head_dim, DType dtype, Device device) {
  check_floating_point(kOperation, "dtype", dtype);
  attend::check_query_shape({batch, heads, queries, head_dim});
  if (device.is_cuda()) core::require_gpu(kOperation, device);
  const std::int64_t rows = batch * heads * queries;
  if constexpr (core::kCudaBuilt) {
    if (device.is_cuda())
      return attend::gpu_workspace_size(rows, padded_size(head_dim, dtype, device), device);
  }
  return attend::cpu_workspace_size(rows, static_cast<int>(head_dim));
}

void paged_attention(const ConstTensorView& q, const ConstTensorView& k_cache,
                     const ConstTensorView& v_cache, const ConstTensorView& query_starts,
                     const ConstTensorView& key_lengths, const ConstTensorView& block_table,
                     const TensorView& out, const RaggedAttentionOptions& options,
                     const Workspace& workspace, StreamView stream) {
  run_ragged(
      {"paged_attention", q, k_cache, v_cache, out, query_starts, &key_lengths, &block_table},
      options, workspace, stream);
}

void ragged_attention(const ConstTensorView& q, const ConstTensorView& k, const ConstTensorView& v,
                      const ConstTensorView& query_starts, const TensorView& out,
                      const RaggedAttentionOptions& options, const Workspace& workspace,
                      StreamView stream) {
  run_ragged({"ragged_attention", q, k, v, out, query_starts}, options, workspace, stream);
}

std::int64_t ragged_attention_workspace_size(std::int64_t tokens, std::int64_t heads,
                                             std::int64_t head_dim, DType dtype, Device device) {
  return attention_workspace_size(1, heads, tokens, head_dim, dtype, device);
}

}  // namespace griffin::nn
