#include "core/arguments.h"
#include "core/fail.h"
#include "griffin/nn/elementwise.h"
#include "nn/common/checks.h"
#include "nn/common/run_job.h"
#include "nn/elementwise/jobs.h"

namespace griffin::nn {
namespace {

using elementwise::ConstHeads;
using elementwise::Heads;

constexpr std::string_view kAppendKv = "append_kv";

void check_arguments(const ConstTensorView& k, const ConstTensorView& v,
                     const ConstTensorView& positions, const ConstTensorView& k_cache,
                     const ConstTensorView& v_cache) {
  check_operands(kAppendKv, {{"k", k}, {"v", v}, {"k_cache", k_cache}, {"v_cache", v_cache}}, {});
  check_indices(kAppendKv, {"positions", positions}, {"k", k});
  if (k.shape.rank() != 4) {
    core::fail(kAppendKv, "k has shape {}, but must be [batch, heads, length, head_dim]",
               to_string(k.shape));
  }
  core::check_shape(kAppendKv, "v", v, k.shape);
  core::check_shape(kAppendKv, "positions", positions, {k.shape[0]});
  if (k_cache.shape.rank() != 4 ||
      k_cache.shape != Dims{k.shape[0], k.shape[1], k_cache.shape[2], k.shape[3]}) {
    core::fail(kAppendKv, "k_cache has shape {}, but must be [{}, {}, capacity, {}] to match k",
               to_string(k_cache.shape), k.shape[0], k.shape[1], k.shape[3]);
  }
  core::check_shape(kAppendKv, "v_cache", v_cache, k_cache.shape);
  if (k.shape[2] > k_cache.shape[2]) {
    core::fail(kAppendKv, "k has {} tokens, but k_cache has only {} slots", k.shape[2],
               k_cache.shape[2]);
  }

  core::check_disjoint(kAppendKv, "v_cache", v_cache, "k_cache", k_cache);
  for (const Operand& cache : {Operand{"k_cache", k_cache}, Operand{"v_cache", v_cache}}) {
    check_writable(kAppendKv, cache);
    core::check_disjoint(kAppendKv, cache.name, cache.view, "k", k);
    core::check_disjoint(kAppendKv, cache.name, cache.view, "v", v);
    core::check_disjoint(kAppendKv, cache.name, cache.view, "positions", positions);
  }
}

void check_range(const elementwise::Append& job) {
  for (std::int64_t sequence = 0; sequence < job.shape.batch; ++sequence) {
    const std::int64_t first = job.positions[sequence];
    if (first >= 0 && first <= job.capacity - job.shape.length) continue;
    core::fail(kAppendKv, "positions[{}] is {}, but {} tokens must fit in slots 0 to {}", sequence,
               first, job.shape.length, job.capacity - 1);
  }
}

}  // namespace

void append_kv(const ConstTensorView& k, const ConstTensorView& v, const ConstTensorView& positions,
               const TensorView& k_cache, const TensorView& v_cache, StreamView stream) {
  check_arguments(k, v, positions, k_cache, v_cache);
  if (k.numel() == 0) return;
  const elementwise::Append job{.dtype = k.dtype,
                                .shape = {k.shape[0], k.shape[1], k.shape[2], k.shape[3]},
                                .capacity = k_cache.shape[2],
                                .sources = {ConstHeads::of(k), ConstHeads::of(v)},
                                .caches = {Heads::of(k_cache), Heads::of(v_cache)},
                                .positions = Indices(positions)};
  if (k.device.is_cpu()) check_range(job);
  run_job(kAppendKv, k.device, job, stream);
  // What was written, since a cache's unused slots may hold anything.
  check_result(kAppendKv, {"k", k}, stream);
  check_result(kAppendKv, {"v", v}, stream);
}

}  // namespace griffin::nn
