#include "nn/reductions/plan.h"

#include <algorithm>
#include <bit>

#include "core/partition.h"
#include "nn/common/cpu/streaming.h"
#include "nn/common/matrix.h"

namespace griffin::nn::reductions {
namespace {

/// About ten microseconds of work, which repays waking a thread.
constexpr std::int64_t kLeastElementsPerThread = 1 << 14;

constexpr int kWarpThreads = 32;

/// Of a block of short rows. Small blocks leave fewer warps waiting for the last to finish.
constexpr int kShortRowsThreads = 128;

/// A sixteenth is about what memory delivers in a microsecond. Twice that is already slower.
constexpr std::int64_t kPrefetchedShareOfL2 = 16;

/// A block's share of a variance is at least this, which takes about as long as a merge kernel.
constexpr std::int64_t kLeastVarianceBytes = 2 * kVarianceThreads * kVariancePacks * kVectorBytes;

/// Several waves, so that a multiprocessor that finishes early takes more.
constexpr int kVarianceBlocksPerProcessor = 32;

}  // namespace

int cpu_workers(std::int64_t rows, std::int64_t columns, int available) {
  const int most = static_cast<int>(std::clamp<std::int64_t>(rows, 1, available));
  return core::workers_for(rows * columns, kLeastElementsPerThread, most);
}

bool writes_past_caches(const Rows& job) {
  return cpu::is_worth_streaming(job.out, job.x.data, job.residual.data);
}

RowPlan plan_rows(std::int64_t rows, std::int64_t columns, DType dtype, int processors) {
  const std::int64_t pack = kVectorBytes / element_size(dtype);
  RowPlan plan;
  if (columns % pack != 0) {
    plan.access = RowAccess::unpacked;
  } else if (columns > pack * kRowPacks * kMostRowThreads) {
    plan.access = RowAccess::reread;
  }
  // With a multiprocessor for every row, what counts is how soon one row is done.
  const std::int64_t per_thread = rows <= processors ? pack : pack * kRowPacks;
  const std::int64_t wanted =
      std::min<std::int64_t>(core::ceil_div(columns, per_thread), kMostRowThreads);
  if (wanted > kWarpThreads) {
    plan.row_threads = static_cast<int>(core::round_up(wanted, kWarpThreads));
    plan.block_rows = 1;
  } else {
    plan.row_threads = static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(wanted)));
    plan.block_rows = kShortRowsThreads / plan.row_threads;
  }
  plan.blocks = core::ceil_div(rows, plan.block_rows);
  return plan;
}

int rows_to_prefetch(const Rows& job) {
  const int inputs = job.residual.data == nullptr ? 1 : 2;
  const std::int64_t row_bytes = inputs * job.x.columns * element_size(job.x.dtype);
  return static_cast<int>(job.l2_cache / kPrefetchedShareOfL2 / row_bytes);
}

int variance_blocks(std::int64_t count, DType dtype, int processors) {
  return core::workers_for(count, kLeastVarianceBytes / element_size(dtype),
                           kVarianceBlocksPerProcessor * processors);
}

}  // namespace griffin::nn::reductions
