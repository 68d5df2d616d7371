#include "nn/attention/cpu/plan.h"

namespace griffin::nn::attend {
namespace {

/// The multiply-adds of one product that repay waking a thread. Decoding waits for memory instead,
/// and counts the elements of k.
constexpr std::int64_t kLeastPrefillWork = 1 << 17;
constexpr std::int64_t kLeastDecodingWork = 1 << 12;

/// With this many, the last task to finish keeps the other threads waiting only briefly.
constexpr std::int64_t kTasksPerThread = 4;

constexpr int kLeastSplitKeys = 64;

}  // namespace

CpuPlan plan_cpu(const Shape& shape, int available_threads) {
  CpuPlan plan{.decoding = shape.group_rows() <= kMostDecodingRows,
               .tile_rows = kMostDecodingRows,
               .row_tiles = 1};
  const std::int64_t key_heads = std::int64_t{shape.batch} * shape.kv_heads;
  // The limit keeps the product below from overflowing, and is work enough for any machine.
  const std::int64_t passes = std::min<std::int64_t>(
      key_heads * (plan.decoding ? 1 : core::round_up(shape.group_rows(), kWidestPanel)), 1 << 24);
  plan.threads =
      core::workers_for(passes * shape.keys * shape.head_dim,
                        plan.decoding ? kLeastDecodingWork : kLeastPrefillWork, available_threads);
  const std::int64_t wanted = plan.threads == 1 ? 1 : kTasksPerThread * plan.threads;
  if (plan.decoding) {
    plan.splits = core::workers_for(shape.keys, kLeastSplitKeys,
                                    static_cast<int>(core::ceil_div(wanted, key_heads)));
  } else {
    // A tall tile shares the cost of fetching its keys among more rows.
    plan.tile_rows = kMostTileRows;
    while (plan.tile_rows > kWidestPanel &&
           (plan.tile_rows / 2 >= shape.group_rows() ||
            key_heads * core::ceil_div(shape.group_rows(), plan.tile_rows) < wanted)) {
      plan.tile_rows /= 2;
    }
    plan.row_tiles = static_cast<int>(core::ceil_div(shape.group_rows(), plan.tile_rows));
  }
  plan.threads = core::workers_for(plan.tasks(shape), 1, plan.threads);
  return plan;
}

std::int64_t most_cpu_partial_rows(int available_threads) {
  return 2 * kTasksPerThread * available_threads * kMostDecodingRows;
}

}  // namespace griffin::nn::attend
