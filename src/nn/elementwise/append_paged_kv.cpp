#include "core/arguments.h"
#include "core/fail.h"
#include "griffin/nn/paged_attention.h"
#include "nn/common/checks.h"
#include "nn/common/run_job.h"
#include "nn/elementwise/jobs.h"

namespace griffin::nn {
namespace {

constexpr std::string_view kAppendPagedKv = "append_paged_kv";

void check_pair(const Operand& source, const Operand& cache, const ConstTensorView& slots) {
  const Dims& from = source.view.shape;
  const Dims& to = cache.view.shape;
  if (from.rank() != 3) {
    core::fail(kAppendPagedKv, "{} has shape {}, but must be [tokens, kv_heads, head_dim]",
               source.name, to_string(from));
  }
  if (to.rank() != 4 || to[2] != from[1] || to[3] != from[2]) {
    core::fail(kAppendPagedKv,
               "{} has shape {}, but must be [blocks, block_size, {}, {}] to match {}", cache.name,
               to_string(to), from[1], from[2], source.name);
  }
  core::check_shape(kAppendPagedKv, "slots", slots, {from[0]});
  check_writable(kAppendPagedKv, cache);
  core::check_disjoint(kAppendPagedKv, cache.name, cache.view, "slots", slots);
}

void check_paged_arguments(const ConstTensorView& k, const ConstTensorView& v,
                           const ConstTensorView& slots, const ConstTensorView& k_cache,
                           const ConstTensorView& v_cache) {
  check_operands(kAppendPagedKv, {{"k", k}, {"v", v}, {"k_cache", k_cache}, {"v_cache", v_cache}},
                 {});
  check_indices(kAppendPagedKv, {"slots", slots}, {"k", k});
  check_pair({"k", k}, {"k_cache", k_cache}, slots);
  check_pair({"v", v}, {"v_cache", v_cache}, slots);
  core::check_shape(kAppendPagedKv, "v_cache", v_cache,
                    {k_cache.shape[0], k_cache.shape[1], k.shape[1], v.shape[2]});
  // The caches of vLLM and FlashInfer interleave, so their spans may overlap.
  if (k_cache.data == v_cache.data && k_cache.numel() > 0) {
    core::fail(kAppendPagedKv, "v_cache starts where k_cache does");
  }
  for (const Operand& cache : {Operand{"k_cache", k_cache}, Operand{"v_cache", v_cache}}) {
    core::check_disjoint(kAppendPagedKv, cache.name, cache.view, "k", k);
    core::check_disjoint(kAppendPagedKv, cache.name, cache.view, "v", v);
  }
}

/// Each token is a sequence of one.
elementwise::ConstHeads as_sequences(const ConstTensorView& x) {
  return elementwise::ConstHeads::of(
      ConstTensorView(x.data, x.dtype, {x.shape[0], x.shape[1], 1, x.shape[2]},
                      {x.strides[0], x.strides[1], 0, x.strides[2]}, x.device));
}

elementwise::Heads as_blocks(TensorView cache) {
  std::swap(cache.shape[1], cache.shape[2]);
  std::swap(cache.strides[1], cache.strides[2]);
  return elementwise::Heads::of(cache);
}

}  // namespace

void append_paged_kv(const ConstTensorView& k, const ConstTensorView& v,
                     const ConstTensorView& slots, const TensorView& k_cache,
                     const TensorView& v_cache, StreamView stream) {
  check_paged_arguments(k, v, slots, k_cache, v_cache);
  const auto append = [&](const ConstTensorView& first, const TensorView& first_cache,
                          const ConstTensorView& second, const TensorView& second_cache) {
    if (first.numel() == 0 || first_cache.numel() == 0) return;
    run_job(kAppendPagedKv, k.device,
            elementwise::Append{.dtype = k.dtype,
                                .shape = {first.shape[0], first.shape[1], 1, first.shape[2]},
                                .capacity = k_cache.shape[0] * k_cache.shape[1],
                                .sources = {as_sequences(first), as_sequences(second)},
                                .caches = {as_blocks(first_cache), as_blocks(second_cache)},
                                .positions = Indices(slots),
                                .block_size = k_cache.shape[1]},
            stream);
  };
  if (k.shape == v.shape) return append(k, k_cache, v, v_cache);
  // A job moves two rows of one size.
  append(k, k_cache, k, k_cache);
  append(v, v_cache, v, v_cache);
}

}  // namespace griffin::nn
