#include "nn/dense/heads_call.h"

#include <algorithm>
#include <limits>

#include "core/arguments.h"
#include "core/fail.h"
#include "core/slice.h"
#include "griffin/nn/paged_attention.h"
#include "griffin/nn/reductions.h"
#include "nn/common/staging.h"
#include "nn/dense/cuda/heads_kernel.h"
#include "nn/elementwise/rope.h"

namespace griffin::nn {
namespace {

/// That a call which reads it writes none of it.
void check_unwritten(const HeadsCall& call, const Operand& input) {
  core::check_disjoint(call.operation, "out", call.out, input.name, input.view);
  call.check_clear_of_caches(input);
}

void check_token_indices(const HeadsCall& call, const Operand& indices) {
  check_indices(call.operation, indices, {"out", call.out});
  core::check_shape(call.operation, indices.name, indices.view, {call.tokens()});
  check_unwritten(call, indices);
}

void check_caches(const HeadsCall& call, const Workspace& workspace) {
  const auto& [operation, slots, k_cache, v_cache, out, options] = call;
  check_operands(operation, {{"out", out}, {"k_cache", k_cache}, {"v_cache", v_cache}}, workspace);
  if (k_cache.shape.rank() != 4 || call.head_dim() == 0 || out.shape[1] % call.head_dim() != 0 ||
      call.heads() < 0) {
    core::fail(operation,
               "k_cache has shape {}, but must be [blocks, block_size, kv_heads, head_dim], "
               "where the result's {} columns are (heads + 2 * kv_heads) * head_dim",
               to_string(k_cache.shape), out.shape[1]);
  }
  core::check_shape(operation, "v_cache", v_cache, k_cache.shape);
  check_writable(operation, {"k_cache", k_cache});
  check_writable(operation, {"v_cache", v_cache});
  if (k_cache.data == v_cache.data && k_cache.numel() > 0)
    core::fail(operation, "v_cache starts where k_cache does");
  call.check_clear_of_caches({"out", out});
  check_token_indices(call, {"slots", slots});
}

void check_head_norms(const HeadsCall& call, const HeadNorms& norms) {
  for (const Operand& weight :
       {Operand{"q_norm_weight", norms.q_weight}, Operand{"k_norm_weight", norms.k_weight}}) {
    check_operands(call.operation, {{"out", call.out}, weight}, {});
    core::check_shape(call.operation, weight.name, weight.view, {call.head_dim()});
    check_unwritten(call, weight);
  }
  check_eps(call.operation, "norm_eps", norms.eps);
}

void check_rotation(const HeadsCall& call, const Rotation& rotation) {
  const std::string_view operation = call.operation;
  const auto& [positions, frequencies, options] = rotation;
  check_token_indices(call, {"positions", positions});
  core::check_same_device(operation, "frequencies", frequencies, "out", call.out.device);
  core::check_view(operation, "frequencies", frequencies);
  core::check_dtype(operation, "frequencies", frequencies, DType::float32);
  if (call.head_dim() % 2 != 0)
    core::fail(operation, "head_dim is {}, but must be even for a rotation", call.head_dim());
  if (frequencies.shape.rank() != 1 || frequencies.shape[0] > call.head_dim() / 2) {
    core::fail(operation, "frequencies has shape {}, but must be [at most {}]",
               to_string(frequencies.shape), call.head_dim() / 2);
  }
  check_unwritten(call, {"frequencies", frequencies});
  check_rope_options(operation, options);
}

/// [tokens, count, head_dim]
TensorView some_heads(const HeadsCall& call, std::int64_t first, std::int64_t count) {
  const TensorView& out = call.out;
  const std::int64_t head_stride = call.head_dim() * out.strides[1];
  return {static_cast<std::byte*>(out.data) + first * head_stride * element_size(out.dtype),
          out.dtype,
          {call.tokens(), count, call.head_dim()},
          {out.strides[0], head_stride, out.strides[1]},
          out.device};
}

/// A token or a head at a time, since `rms_norm` would copy rows that are not evenly spaced.
void normalise_heads(const TensorView& heads, const ConstTensorView& weight, float eps,
                     StreamView stream) {
  const int axis = heads.shape[0] < heads.shape[1] ? 0 : 1;
  for (std::int64_t i = 0; i < heads.shape[axis]; ++i) {
    const TensorView rows = core::slice(heads, {i, i + 1}, axis);
    rms_norm(rows, weight, rows, {.eps = eps}, stream);
  }
}

/// In place.
void run_plain_operators(const HeadsCall& call, StreamView stream) {
  const auto& [operation, slots, k_cache, v_cache, out, options] = call;
  const TensorView keys = some_heads(call, call.heads(), call.kv_heads());
  if (options.norms) {
    const auto& [q_weight, k_weight, eps] = *options.norms;
    normalise_heads(some_heads(call, 0, call.heads()), q_weight, eps, stream);
    normalise_heads(keys, k_weight, eps, stream);
  }
  if (options.rotation) {
    const auto& [positions, frequencies, rope_options] = *options.rotation;
    const TensorView turned(
        out.data, out.dtype, {1, call.heads() + call.kv_heads(), call.tokens(), call.head_dim()},
        {0, call.head_dim() * out.strides[1], out.strides[0], out.strides[1]}, out.device);
    rope(turned,
         {positions.data,
          positions.dtype,
          {1, call.tokens()},
          {0, positions.strides[0]},
          out.device},
         frequencies, turned, rope_options, stream);
  }
  append_paged_kv(keys, some_heads(call, call.heads() + call.kv_heads(), call.kv_heads()), slots,
                  k_cache, v_cache, stream);
}

#if GRIFFIN_WITH_CUDA

/// Whether each row starts at a whole pack, and its elements are adjacent.
bool has_aligned_packs(const ConstTensorView& view) {
  const std::int64_t pack = kVectorBytes / element_size(view.dtype);
  for (int axis = 0; axis + 1 < view.shape.rank(); ++axis) {
    if (view.shape[axis] > 1 && view.strides[axis] % pack != 0) return false;
  }
  return view.strides[-1] == 1 && reinterpret_cast<std::uintptr_t>(view.data) % kVectorBytes == 0;
}

std::optional<cuda::HeadsJob> as_one_kernel(const HeadsCall& call, const ConstTensorView& x) {
  const auto& [operation, slots, k_cache, v_cache, out, options] = call;
  if (!out.device.is_cuda() || !cuda::takes_heads(call.head_dim(), out.dtype)) return std::nullopt;
  const std::optional<FusedHeads> fusion = call.as_fusion();
  const std::initializer_list<ConstTensorView> operands{x, out, k_cache, v_cache};
  if (!fusion || !std::ranges::all_of(operands, has_aligned_packs)) return std::nullopt;
  cuda::HeadsJob job{.x = {x.data, x.dtype, x.shape[0], x.shape[1], x.strides[0]},
                     .out = {out.data, out.dtype, out.shape[0], out.shape[1], out.strides[0]},
                     .heads = *fusion};
  if (!options.norms) return job;
  const auto& [q_weight, k_weight, eps] = *options.norms;
  if (!has_aligned_packs(q_weight) || !has_aligned_packs(k_weight)) return std::nullopt;
  job.q_norm = {q_weight.data, eps};
  job.k_norm = {k_weight.data, eps};
  return job;
}

#endif

}  // namespace

void HeadsCall::check(const Workspace& workspace) const {
  check_caches(*this, workspace);
  if (options.norms) check_head_norms(*this, *options.norms);
  if (options.rotation) check_rotation(*this, *options.rotation);
}

void HeadsCall::check_clear_of_caches(const Operand& other) const {
  core::check_disjoint(operation, "k_cache", k_cache, other.name, other.view);
  core::check_disjoint(operation, "v_cache", v_cache, other.name, other.view);
}

std::optional<FusedHeads> HeadsCall::as_fusion() const {
  if (head_dim() % 2 != 0 || k_cache.numel() == 0) return std::nullopt;
  const std::int64_t capacity = k_cache.shape[0] * k_cache.shape[1];
  if (std::max(capacity, out.shape[1]) > std::numeric_limits<int>::max()) return std::nullopt;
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
  if (!options.rotation) return fusion;
  const auto& [positions, frequencies, rope_options] = *options.rotation;
  if (rope_options.pairing != RopePairing::halves || 2 * frequencies.shape[0] != head_dim() ||
      frequencies.strides[0] != 1) {
    return std::nullopt;
  }
  fusion.frequencies = static_cast<const float*>(frequencies.data);
  fusion.scale = rope_options.scale;
  fusion.position = IntegerColumn::of(positions);
  return fusion;
}

void HeadsCall::run(const ConstTensorView& x, StreamView stream) const {
#if GRIFFIN_WITH_CUDA
  if (const std::optional<cuda::HeadsJob> job = as_one_kernel(*this, x)) {
    cuda::prepare_heads(operation, out.device, *job, stream);
    return check_result(operation, {"out", out}, stream);
  }
#endif
  if (x.data != out.data) copy_strided(operation, x, out, stream);
  run_plain_operators(*this, stream);
}

}  // namespace griffin::nn
