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
  Staged(const BasicTensorView<Void>& view, StreamView stream) : view_(view) {
    if (is_usable_in_place(view)) return;
    Dims padded = view.shape;
    padded[3] = padded_size(view.shape[3], view.dtype, view.device);
    const std::int64_t bytes = row_count(padded) * padded[3] * element_size(view.dtype);
    memory_.emplace(kOperation, bytes, view.device, Workspace{}, stream);
    view_.data = memory_->data();
    view_.strides = contiguous_strides(padded);
    if constexpr (std::is_const_v<Void>) {
      if constexpr (core::kCudaBuilt) {
        if (padded != view.shape)
          attend::fill_with_zeros(memory_->data(), bytes, view.device, stream);
      }
      copy_strided(kOperation, view,
                   {memory_->data(), view.dtype, view.shape, view_.strides, view.device}, stream);
    }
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
                  .out = staged_out.rows(),
                  .scale = options.scale.value_or(static_cast<float>(1 / std::sqrt(q.shape[3]))),
                  .causal = options.causal,
                  .softcap = options.softcap.value_or(0)};
  if (options.window)
    problem.window = static_cast<int>(std::min(*options.window, attend::kMostRows));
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

}  // namespace griffin::nn
