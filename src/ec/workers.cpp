#include "ec/workers.h"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>

#include "core/cpu.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "core/work_queue.h"
#include "ec/engine.h"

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

/// A GPU's worker uses threads only to copy and verify. The CPU's share the rest.
int threads_for(Device device, const std::vector<Device>& workers) {
  const auto all = static_cast<int>(workers.size());
  const auto on_cpu = static_cast<int>(std::count(workers.begin(), workers.end(), Device::cpu()));
  const int threads = core::cpu_threads();
  return std::max(1, device.is_cuda() ? threads / all : (threads - (all - on_cpu)) / on_cpu);
}

/// For tests: the worker that this variable numbers spoils its first chunk, and then fails.
bool is_told_to_fail(std::size_t worker) {
  const char* const chosen = std::getenv("GRIFFIN_TEST_FAILING_WORKER");
  return chosen != nullptr && chosen == std::to_string(worker);
}

[[noreturn]] void spoil_and_fail(const Job& part) {
  std::fill(part.out, part.out_row(part.rows), 0xff);
  core::fail(name_of(part.operation), "GRIFFIN_TEST_FAILING_WORKER is set");
}

/// What a worker keeps between its chunks.
struct Station {
  Station(const Job& job, Device device, std::int64_t rows, const Options& options, Stats& stats)
      : stream(device), engine(job, rows, {Device::cpu(), device}, options, {}, stream, stats) {}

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

void run_on_workers(const Job& job, const std::vector<Device>& devices, const Options& options,
                    Stats& stats) {
  std::vector<Stats> times(devices.size());
  std::vector<core::Worker> workers;
  for (std::size_t index = 0; index < devices.size(); ++index) {
    const Device device = devices[index];
    const auto start = [&, index, device, threads = threads_for(device, devices)] {
      omp_set_num_threads(threads);
      if (device.is_cuda()) core::gpu::bind_thread(name_of(job.operation), device);
      const auto rows = static_cast<std::int64_t>(
          std::ceil(static_cast<double>(job.rows) * share_of_one(device, devices)));
      const auto station = std::make_shared<Station>(job, device, rows, options, times[index]);
      return [&job, station, fails = is_told_to_fail(index)](core::Range chunk) {
        station->engine.run(chunk);
        if (fails) spoil_and_fail(job.slice(chunk));
      };
    };
    const core::Range sizes = device.is_cuda() ? kGpuChunk : kCpuChunk;
    workers.push_back({to_string(device), speed_of(device), sizes.begin, sizes.end, start});
  }

  const std::vector<core::WorkerOutcome> outcomes = core::share_work(job.rows, workers);
  stats.workers.resize(std::max(stats.workers.size(), devices.size()));
  for (std::size_t index = 0; index < devices.size(); ++index) {
    add_stages(times[index], stats);
    stats.workers[index].rows += outcomes[index].items;
    stats.workers[index].failed |= outcomes[index].failed;
  }
}

}  // namespace griffin::ec
