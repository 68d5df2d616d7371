/// The vector code, compiled once for each instruction set.
#pragma once

#include <string_view>

#include "nn/attention/cpu/plan.h"
#include "nn/common/cpu/pair_product.h"

namespace griffin::nn::attend {

/// Some of the rows that share a KV head, and some of their keys.
struct Task {
  Sequence sequence;
  int kv_head = 0;
  int first_row = 0;
  int rows = 0;
  core::Range keys;

  /// Of one of the task's rows, within the sequence.
  [[nodiscard]] Position position(const Problem& problem, int row) const {
    return problem.group_row(sequence.batch, kv_head, first_row + row);
  }

  /// The same row, within q and out.
  [[nodiscard]] Position place(const Problem& problem, int row) const {
    const Position at = position(problem, row);
    return problem.query_row(sequence, at.head, at.index);
  }
};

/// One thread's buffers, as ThreadLayout places them.
struct Buffers {
  std::int64_t pitch;
  float* queries;
  float* acc;
  float* maxima;
  float* totals;
  float* keys;
  float* values;
  float* scores;
  float* gathered;
  float* weights;
};

struct CpuKernels {
  std::string_view target;

  /// Writes the task's rows of the result. The task has all of their keys. `pairs` may be null,
  /// and otherwise the type is bfloat16 and there is no mask.
  void (*prefill)(const Problem& problem, const Task& task, const Buffers& buffers,
                  const cpu::PairMultiplier* pairs);

  /// Leaves each row's accumulators, largest score and total weight in the buffers.
  void (*decode)(const Problem& problem, const Task& task, const Buffers& buffers);
};

/// For the best instruction set that this processor has.
const CpuKernels& cpu_kernels();

}  // namespace griffin::nn::attend
