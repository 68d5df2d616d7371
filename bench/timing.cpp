#include "bench/timing.h"

#include "bench/cuda/gpu_timer.h"
#include "bench/cuda/kernels.h"
#include "bench/cuda/power.h"
#include "core/gpu.h"
#include "core/stopwatch.h"

namespace griffin::bench {
namespace {

bool power_is_wanted = false;

Timer make_round_timer(const Stream& stream, const Work& round, Clock clock) {
  if constexpr (core::kCudaBuilt) {
    if (stream.device().is_cuda() && clock != Clock::host) {
      return make_gpu_timer(stream, round, clock);
    }
  }
  return [&stream, round] {
    double seconds = 0;
    {
      const core::Stopwatch stopwatch(seconds);
      round(stream);
      stream.synchronize();
    }
    return seconds;
  };
}

/// Warms each contender up.
std::vector<Timer> make_timers(const Stream& stream, const std::vector<Work>& contenders,
                               const Timing& timing) {
  synchronize(stream.device());  // Inputs may have been prepared on the default stream.
  std::vector<Timer> timers;
  for (const Work& work : contenders) {
    work(stream);
    stream.synchronize();
    const auto round = [&work, &timing](StreamView on) {
      for (int call = 0; call < timing.calls_per_round; ++call) work(on);
    };
    timers.emplace_back([&timing, timer = make_round_timer(stream, round, timing.clock)] {
      double seconds = 0;
      int calls = 0;
      do {
        seconds += timer();
        calls += timing.calls_per_round;
      } while (seconds < timing.round_seconds);
      return seconds / calls;
    });
  }
  return timers;
}

std::vector<double> medians(const std::vector<Times>& times) {
  std::vector<double> seconds;
  for (const Times& contender : times) seconds.push_back(contender.median);
  return seconds;
}

/// Adds what only a GPU tells. `timer` times `work`.
Measurement complete(const Times& times, [[maybe_unused]] const Stream& stream,
                     [[maybe_unused]] const Work& work, [[maybe_unused]] const Timer& timer) {
  Measurement measured{times};
  if constexpr (core::kCudaBuilt) {
    if (stream.device().is_cuda()) {
      measured.kernels = observe_kernels(stream, work);
      if (power_is_wanted) measured.power = measure_power(stream.device(), timer);
    }
  }
  return measured;
}

}  // namespace

void want_power(bool wanted) { power_is_wanted = wanted; }

std::vector<double> time_in_turns(Device device, const std::vector<Work>& contenders,
                                  const Timing& timing) {
  const Stream stream(device);
  return medians(sample_in_turns(make_timers(stream, contenders, timing), timing.rounds));
}

Race measure_in_turns(Device device, const std::vector<Work>& contenders, const Timing& timing) {
  const Stream stream(device);
  const std::vector<Timer> timers = make_timers(stream, contenders, timing);
  const std::vector<Times> times = sample_until_steady(timers, timing.rounds);
  return {complete(times.front(), stream, contenders.front(), timers.front()), medians(times)};
}

Measurement measure_self_timed(Device device, const Timer& call) {
  const Work work = [&](StreamView /*unused*/) { call(); };
  call();
  return complete(sample_until_steady({call}, kFewestRuns).front(), Stream(device), work, call);
}

}  // namespace griffin::bench
