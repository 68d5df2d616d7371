#pragma once

#include <cstdint>

#include "core/cpu.h"
#include "core/partition.h"
#include "core/secret.h"

namespace griffin::cli {

/// Rows that are copied or spelt sooner than a thread wakes.
inline constexpr std::int64_t kLeastRowsAThread = 4096;

/// Runs `work(share)` on as many threads as get `least_share` of the `total` items each. It
/// leaves nothing on their stacks.
template <class Work>
void for_each_share(std::int64_t total, std::int64_t least_share, const Work& work) {
  const int workers = core::workers_for(total, least_share, core::cpu_threads());
  core::run_workers(workers, [&](int worker) {
    core::with_wiped_stack([&] { work(core::share_of(total, workers, worker)); });
  });
}

}  // namespace griffin::cli
