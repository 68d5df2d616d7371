#pragma once

#include <cstdint>
#include <string_view>

#include "core/cpu.h"
#include "core/log.h"
#include "core/partition.h"

namespace griffin::nn::cpu {

/// Names work for the debug log.
struct Label {
  std::string_view operation;
  std::string_view kernel;
  std::string_view target;  ///< The instruction set.
};

/// Calls `work(range, worker)` with each worker's contiguous share of `total` items. A lone worker
/// runs directly, with no thread to wake.
template <class Work>
void run_shares(const Label& label, int workers, std::int64_t total, std::int64_t granule,
                const Work& work) {
  core::log_debug(label.operation, "{}: {}, {} threads", label.kernel, label.target, workers);
  if (workers == 1) return work(core::Range{0, total}, 0);
  core::run_workers(
      workers, [&](int worker) { work(core::share_of(total, workers, worker, granule), worker); });
}

}  // namespace griffin::nn::cpu
