#include "ec/run/workers.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "core/cpu.h"
#include "core/thread_count.h"
#include "core/work_queue.h"
#include "ec/run/engine.h"

namespace griffin::ec {
namespace {

/// A GPU that is fed from the host does the work of some 16-core processors.
constexpr double kGpuSpeed = 32;

/// A GPU's pipeline fills and drains for each chunk, so its chunks are long. The CPU's are short,
/// or it would keep the GPUs waiting at the end.
constexpr core::Range kGpuChunk{1 << 19, 1 << 24};
constexpr core::Range kCpuChunk{1 << 13, 1 << 20};

double speed_of(Device device) { return device.is_cuda() ? kGpuSpeed : 1; }

double share_of_one(Device device, const std::vector<Device>& workers) {
  double total = 0;
  for (const Device worker : workers) total += speed_of(worker);
  return speed_of(device) / total;
}

/// A GPU's worker needs CPU threads only to stage and verify. The CPU workers share all the threads
/// but one for each GPU worker.
int threads_for(Device device, const std::vector<Device>& workers) {
  const auto all = static_cast<int>(workers.size());
  const auto on_cpu = static_cast<int>(std::count(workers.begin(), workers.end(), Device::cpu()));
  const int threads = core::cpu_threads();
  return std::max(1, device.is_cuda() ? threads / all : (threads - (all - on_cpu)) / on_cpu);
}

/// What a worker keeps between its chunks.
struct WorkerState {
  WorkerState(const Route& route, const core::Columns& columns, std::int64_t rows,
              const Options& options, Stats& stats)
      : stream(route.compute), engine(route, columns, rows, options, {}, stream, stats) {}

  Stream stream;
  Engine engine;
};

void add_stages(const Stats& part, Stats& sum) {
  for (const auto stage : {&Stats::table, &Stats::prepare, &Stats::upload, &Stats::compute,
                           &Stats::download, &Stats::verify}) {
    sum.*stage += part.*stage;
  }
  sum.verified_rows += part.verified_rows;
}

}  // namespace

double expected_share(Device device, const std::vector<Device>& workers) {
  return share_of_one(device, workers) *
         static_cast<double>(std::count(workers.begin(), workers.end(), device));
}

void run_on_workers(const Operation& operation, const core::Columns& columns,
                    const std::vector<Device>& devices, const Options& options, Stats& stats) {
  std::vector<Stats> times(devices.size());
  std::vector<core::Worker> workers;
  for (std::size_t index = 0; index < devices.size(); ++index) {
    const Device device = devices[index];
    const auto start = [&, index, device, threads = threads_for(device, devices)] {
      core::set_own_num_threads(threads);
      const Route route{&operation, Device::cpu(), device, timing_of(operation, options), &columns};
      const auto rows = static_cast<std::int64_t>(
          std::ceil(static_cast<double>(columns.rows) * share_of_one(device, devices)));
      const auto state = std::make_shared<WorkerState>(route, columns, rows, options, times[index]);
      return [state](core::Range chunk) { state->engine.run(chunk); };
    };
    const core::Range sizes = device.is_cuda() ? kGpuChunk : kCpuChunk;
    workers.push_back({to_string(device), speed_of(device), sizes.begin, sizes.end, start});
  }

  const std::vector<core::WorkerOutcome> outcomes = core::share_work(columns.rows, workers);
  stats.workers.resize(std::max(stats.workers.size(), devices.size()));
  for (std::size_t index = 0; index < devices.size(); ++index) {
    add_stages(times[index], stats);
    // The others have redone every chunk of a worker that failed.
    if (!outcomes[index].failed) stats.invalid_rows += times[index].invalid_rows;
    stats.workers[index].rows += outcomes[index].items;
    stats.workers[index].failed |= outcomes[index].failed;
  }
}

}  // namespace griffin::ec
