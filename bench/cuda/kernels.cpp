#include "bench/cuda/kernels.h"

#include <cuda_profiler_api.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "core/cuda/event.h"
#include "core/cuda/launch_hook.h"

namespace griffin::bench {
namespace {

using core::cuda::Launch;
using core::cuda::LaunchHook;
using Queue = std::function<void()>;

constexpr std::string_view kOperation = "bench";

struct TimedLaunch {
  TimedLaunch(const Launch& seen, const void* launched)
      : name(seen.kernel), launch(seen), function(launched) {}

  std::string name;  ///< The launch only borrows it.
  Launch launch;
  const void* function;
  core::cuda::Event start{kOperation};
  core::cuda::Event end{kOperation};
};

/// Holds the stream back while the call is queued, so that the events leave out the host's delays.
void pause(const Stream& stream) {
  const auto sleep = [](void* /*unused*/) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  };
  GRIFFIN_CUDA_CHECK(kOperation, cudaLaunchHostFunc(core::cuda::native(stream), sleep, nullptr));
}

std::deque<TimedLaunch> time_launches(const Stream& stream, const Work& work) {
  std::mutex mutex;
  std::deque<TimedLaunch> launches;
  bool beside_last = false;
  const LaunchHook hook([&](const Launch& launch, const void* function, const Queue& queue) {
    const std::lock_guard lock(mutex);
    if (!beside_last) launches.emplace_back(launch, function).start.record(launch.stream);
    queue();
    beside_last = launch.runs_beside_next;
    if (!beside_last) launches.back().end.record(launch.stream);
  });
  pause(stream);
  work(stream);
  stream.synchronize();
  return launches;
}

Kernel describe(const TimedLaunch& timed, Device device) {
  const dim3 grid = timed.launch.grid;
  const dim3 block = timed.launch.block;
  const auto threads = static_cast<int>(block.x * block.y * block.z);
  cudaFuncAttributes compiled{};
  GRIFFIN_CUDA_CHECK(kOperation, cudaFuncGetAttributes(&compiled, timed.function));
  int resident_blocks = 0;
  GRIFFIN_CUDA_CHECK(kOperation,
                     cudaOccupancyMaxActiveBlocksPerMultiprocessor(
                         &resident_blocks, timed.function, threads, timed.launch.shared_bytes));
  int most_threads = 0;
  GRIFFIN_CUDA_CHECK(kOperation,
                     cudaDeviceGetAttribute(&most_threads, cudaDevAttrMaxThreadsPerMultiProcessor,
                                            device.index()));
  return {.name = timed.name,
          .grid = {grid.x, grid.y, grid.z},
          .block = {block.x, block.y, block.z},
          .registers = compiled.numRegs,
          .shared_bytes =
              timed.launch.shared_bytes + static_cast<std::int64_t>(compiled.sharedSizeBytes),
          .occupancy = static_cast<double>(resident_blocks * threads) / most_threads};
}

void show_to_profiler(const Stream& stream, const Work& work, const void* wanted) {
  std::atomic<bool> shown = false;
  const LaunchHook hook([&](const Launch& /*unused*/, const void* function, const Queue& queue) {
    if (function != wanted || shown.exchange(true)) return queue();
    GRIFFIN_CUDA_CHECK(kOperation, cudaProfilerStart());
    queue();
    GRIFFIN_CUDA_CHECK(kOperation, cudaProfilerStop());
  });
  work(stream);
  stream.synchronize();
}

}  // namespace

std::vector<Kernel> observe_kernels(const Stream& stream, const Work& work) {
  const core::cuda::DeviceScope scope(kOperation, stream.device());
  std::map<const void*, Kernel> by_function;
  for (const TimedLaunch& timed : time_launches(stream, work)) {
    Kernel& kernel = by_function[timed.function];
    if (kernel.launches == 0) kernel = describe(timed, stream.device());
    timed.end.synchronize();
    kernel.seconds += timed.end.seconds_since(timed.start);
    ++kernel.launches;
  }

  std::multimap<double, const void*, std::greater<>> longest_first;
  for (const auto& [function, kernel] : by_function)
    longest_first.emplace(kernel.seconds, function);
  if (!longest_first.empty()) show_to_profiler(stream, work, longest_first.begin()->second);
  std::vector<Kernel> kernels;
  for (const auto& [seconds, function] : longest_first) kernels.push_back(by_function[function]);
  return kernels;
}

}  // namespace griffin::bench
