#include <array>
#include <atomic>
#include <vector>

#include "core/cpu.h"
#include "core/log.h"
#include "core/scratch.h"
#include "nn/attention/backends.h"
#include "nn/attention/cpu/kernels.h"
#include "nn/attention/cpu/rows.h"
#include "nn/common/cpu/interrupts.h"

namespace griffin::nn::attend {
namespace {

/// Each thread's buffers come first, and then the partial results.
std::int64_t scratch_bytes(const ThreadLayout& layout, int threads, std::int64_t partial_rows,
                           int value_dim) {
  return (std::int64_t{layout.floats} * threads + partial_rows * (kPartialHeader + value_dim)) *
         std::int64_t{sizeof(float)};
}

Buffers buffers_at(float* memory, const ThreadLayout& layout) {
  return {.pitch = layout.pitch,
          .queries = memory + layout.queries,
          .acc = memory + layout.acc,
          .maxima = memory + layout.maxima,
          .totals = memory + layout.totals,
          .keys = memory + layout.keys,
          .values = memory + layout.values,
          .scores = memory + layout.scores,
          .gathered = memory + layout.gathered,
          .weights = memory + layout.weights};
}

/// Sequences that take the same kernel, and a shape that bounds theirs.
struct Pass {
  std::vector<Sequence> sequences;
  Shape shape;
};

/// Those that decode, and those that prefill. A long cache is little work if it has few keys in
/// it, or few in the window.
std::array<Pass, 2> sort_sequences(const Problem& problem) {
  Shape empty = problem.shape;
  empty.batch = empty.queries = empty.keys = 0;
  std::array<Pass, 2> passes{Pass{{}, empty}, Pass{{}, empty}};
  for (int batch = 0; batch < problem.shape.batch; ++batch) {
    const Sequence sequence = problem.sequence(batch);
    if (sequence.queries == 0) continue;
    auto& [sequences, shape] = passes[sequence.queries * empty.group() > kMostDecodingRows ? 1 : 0];
    sequences.push_back(sequence);
    ++shape.batch;
    shape.queries = std::max(shape.queries, sequence.queries);
    shape.keys = std::max(shape.keys, sequence.length - problem.key_begin(0, sequence));
  }
  return passes;
}

/// Head after head, and each head's longest causal tile first. A tile past the end of a short
/// sequence has no rows.
Task task_at(const Problem& problem, const Pass& pass, const CpuPlan& plan, std::int64_t index) {
  const Shape& shape = pass.shape;
  const std::int64_t tile = index / plan.splits;
  Task task{
      .sequence = pass.sequences[tile / plan.row_tiles / shape.kv_heads],
      .kv_head = static_cast<int>(tile / plan.row_tiles % shape.kv_heads),
      .first_row = static_cast<int>(plan.row_tiles - 1 - tile % plan.row_tiles) * plan.tile_rows,
      .keys = {}};
  task.rows = std::min(plan.tile_rows, task.sequence.queries * shape.group() - task.first_row);
  if (task.rows <= 0) return task;
  const int last_query = (task.first_row + task.rows - 1) / shape.group();
  const int begin = problem.key_begin(task.first_row / shape.group(), task.sequence);
  const core::Range share =
      core::share_of(problem.key_end(last_query, task.sequence) - begin, plan.splits,
                     index % plan.splits, plan.decoding ? kDecodingKeys : 1);
  task.keys = {begin + share.begin, begin + share.end};
  return task;
}

/// Partial results are indexed by KV head, row and split.
float* partial_at(float* partials, const Shape& shape, int splits, std::int64_t index, int row) {
  const std::int64_t slot = (index / splits * shape.group_rows() + row) * splits + index % splits;
  return partials + slot * (kPartialHeader + shape.value_dim);
}

void deliver_decoded(const Problem& problem, const Shape& shape, int splits, const Task& task,
                     std::int64_t index, const Buffers& buffers, float* partials) {
  for (int row = 0; row < task.rows; ++row) {
    const float* acc = buffers.acc + row * buffers.pitch;
    if (splits == 1) {
      write_result(problem, task.place(problem, row), acc, buffers.totals[row]);
      continue;
    }
    float* partial = partial_at(partials, shape, splits, index, row);
    partial[0] = buffers.maxima[row];
    partial[1] = buffers.totals[row];
    std::copy_n(acc, problem.shape.value_dim, partial + kPartialHeader);
  }
}

void merge_all(const Problem& problem, const Pass& pass, const CpuPlan& plan, float* partials) {
  for (std::int64_t index = 0; index < plan.tasks(pass.shape); index += plan.splits) {
    const Task task = task_at(problem, pass, plan, index);
    for (int row = 0; row < task.rows; ++row) {
      merge_splits(problem, task.place(problem, row),
                   partial_at(partials, pass.shape, plan.splits, index, row), plan.splits);
    }
  }
}

void run_pass(const Problem& problem, const Pass& pass, const Workspace& workspace) {
  const Shape& shape = pass.shape;
  const CpuPlan plan = plan_cpu(shape, core::cpu_threads());
  const CpuKernels& kernels = cpu_kernels();
  const bool suits_pairs =
      !plan.decoding && shape.dtype == DType::bfloat16 && !problem.mask.exists();
  const cpu::PairMultiplier* pairs = suits_pairs ? cpu::pair_multiplier() : nullptr;
  core::log_debug(kOperation, "cpu_{}_attention<{}>: {} threads, tiles of {} rows, {} splits",
                  plan.decoding ? "decoding" : "prefill",
                  pairs != nullptr ? pairs->name : kernels.target, plan.threads, plan.tile_rows,
                  plan.splits);
  const ThreadLayout layout(plan.tile_rows, std::max(shape.head_dim, shape.value_dim));
  const std::int64_t partial_rows = plan.splits == 1 ? 0 : shape.rows() * plan.splits;
  const core::Scratch scratch(kOperation,
                              scratch_bytes(layout, plan.threads, partial_rows, shape.value_dim),
                              Device::cpu(), workspace, {});
  auto* memory = reinterpret_cast<float*>(scratch.data());
  float* partials = memory + std::int64_t{layout.floats} * plan.threads;

  // Causal tiles and key lengths make tasks unequal, so threads take them as they come free.
  std::atomic<std::int64_t> next{0};
  core::run_workers(plan.threads, [&](int thread) {
    const Buffers buffers = buffers_at(memory + std::int64_t{layout.floats} * thread, layout);
    cpu::InterruptPacer pacer;
    for (std::int64_t index = next++; index < plan.tasks(shape); index = next++) {
      const Task task = task_at(problem, pass, plan, index);
      if (task.rows <= 0) continue;
      pacer.add_work(task.rows * (task.keys.size() + 1) * shape.head_dim);
      if (plan.decoding) {
        kernels.decode(problem, task, buffers);
        deliver_decoded(problem, shape, plan.splits, task, index, buffers, partials);
      } else {
        kernels.prefill(problem, task, buffers, pairs);
      }
    }
  });
  if (plan.splits > 1) merge_all(problem, pass, plan, partials);
}

}  // namespace

std::int64_t cpu_workspace_size(std::int64_t rows, int head_dim) {
  const int threads = core::cpu_threads();
  const ThreadLayout layout(rows <= kMostDecodingRows ? kMostDecodingRows : kMostTileRows,
                            head_dim);
  return scratch_bytes(layout, threads, most_cpu_partial_rows(threads), head_dim);
}

void run_on_cpu(const Problem& problem, const Workspace& workspace) {
  for (const Pass& pass : sort_sequences(problem)) {
    if (!pass.sequences.empty()) run_pass(problem, pass, workspace);
  }
}

}  // namespace griffin::nn::attend
