/// Dynamic load balancing, with failover, among workers of different speeds such as GPUs and the
/// CPU.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/partition.h"

namespace griffin::core {

struct Worker {
  std::string name;
  double speed = 1;  ///< Relative to the other workers. It only sizes the chunks.
  std::int64_t least_chunk = 1;
  std::int64_t largest_chunk = 1;
  /// Runs on the worker's own thread, and returns the function that processes a chunk. That is
  /// called, and destroyed, on the same thread.
  std::function<std::function<void(Range)>()> start;
};

struct WorkerOutcome {
  std::int64_t items = 0;  ///< Zero if it failed, since the others redo its chunks.
  bool failed = false;
};

/// Has the workers take chunks of [0, total) from one queue until all are done. A worker that
/// throws is not trusted: the others redo every chunk that it took, and a warning says so. If all
/// of them fail, the last exception is rethrown. An interrupt is no failure: it stops every
/// worker, at its next `check_interrupt` or chunk, and Interrupted is thrown.
std::vector<WorkerOutcome> share_work(std::int64_t total, const std::vector<Worker>& workers);

}  // namespace griffin::core
