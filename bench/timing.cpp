#include "bench/timing.h"

#include <algorithm>
#include <chrono>

#include "bench/cuda/gpu_timer.h"
#include "core/gpu.h"

namespace griffin::bench {
namespace {

Timer make_timer(const Stream& stream, const Work& round, Clock clock) {
  if constexpr (core::kCudaBuilt) {
    if (stream.device().is_cuda() && clock != Clock::host) {
      return make_gpu_timer(stream, round, clock);
    }
  }
  return [&stream, round] {
    const auto start = std::chrono::steady_clock::now();
    round(stream);
    stream.synchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

std::vector<double> time_in_turns(Device device, const std::vector<Work>& contenders,
                                  const Timing& timing) {
  synchronize(device);  // Inputs may have been prepared on the default stream.
  const Stream stream(device);
  std::vector<Timer> timers;
  for (const Work& work : contenders) {
    work(stream);
    stream.synchronize();
    const auto round = [&work, &timing](StreamView on) {
      for (int call = 0; call < timing.calls_per_round; ++call) work(on);
    };
    timers.push_back(make_timer(stream, round, timing.clock));
  }

  std::vector<std::vector<double>> samples(timers.size());
  for (int round = 0; round < timing.rounds; ++round) {
    for (std::size_t i = 0; i < timers.size(); ++i) {
      samples[i].push_back(timers[i]() / timing.calls_per_round);
    }
  }
  std::vector<double> medians(samples.size());
  std::transform(samples.begin(), samples.end(), medians.begin(), median);
  return medians;
}

}  // namespace griffin::bench
