#include "ec/dispatch.h"

#include "core/log.h"
#include "core/stopwatch.h"
#include "ec/engine.h"
#include "ec/reference.h"
#include "ec/workers.h"

namespace griffin::ec {

void dispatch(const Job& job, Device operands, const std::vector<Device>& workers,
              const Options& options, const Workspace& workspace, StreamView stream) {
  Stats unwanted;
  Stats& stats = options.stats != nullptr && operands.is_cpu() ? *options.stats : unwanted;
  const core::Stopwatch total(stats.total);
  if (options.constant_time) {
    core::log_debug(name_of(job.operation), "{} rows by libsecp256k1, in constant time", job.rows);
    const core::Stopwatch watch(stats.compute);
    reference::run(job);
  } else if (workers.size() > 1) {
    run_on_workers(job, workers, options, stats);
  } else {
    Engine(job, job.rows, {operands, workers.front()}, options, workspace, stream, stats)
        .run({0, job.rows});
  }
}

}  // namespace griffin::ec
