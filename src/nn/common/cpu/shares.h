#pragma once

#include <cstdint>
#include <string_view>

#include "core/cpu.h"
#include "core/log.h"
#include "core/partition.h"
#include "nn/common/cpu/interrupts.h"

namespace griffin::nn::cpu {

/// Names work for the debug log.
struct Label {
  std::string_view operation;
  std::string_view kernel;
  std::string_view target;  ///< The instruction set.
};

/// What `run_shares` divides.
struct Items {
  std::int64_t count;
  std::int64_t elements_each = 1;
  std::int64_t granule = 1;  ///< Shares and their slices start at multiples of it.
};

/// Gives each worker a contiguous share of the items, and calls `work(range, worker)` with each
/// slice of it in order. A lone worker runs directly, with no thread to wake.
template <class Work>
void run_shares(const Label& label, int workers, const Items& items, const Work& work) {
  core::log_debug(label.operation, "{}: {}, {} threads", label.kernel, label.target, workers);
  const auto run_share = [&](int worker) {
    const core::Range share = core::share_of(items.count, workers, worker, items.granule);
    for (const core::Range slice : Slices(share, items.elements_each, items.granule)) {
      work(slice, worker);
    }
  };
  if (workers == 1) return run_share(0);
  core::run_workers(workers, run_share);
}

}  // namespace griffin::nn::cpu
