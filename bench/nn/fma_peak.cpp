#include <fmt/core.h>

#include <atomic>

#include "bench/nn/rivals.h"
#include "core/cpu.h"
#include "core/simd_targets.h"

// Highway compiles the rest of this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/nn/fma_peak.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace griffin::bench::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Enough independent sums to hide the latency of two FMA units, and few enough for 16 registers.
constexpr int kChains = 12;

float run_chains(std::int64_t steps, float factor) {
  const hn::ScalableTag<float> tag;
  const auto factors = hn::Set(tag, factor);
  hn::Vec<decltype(tag)> chains[kChains];
  for (int i = 0; i < kChains; ++i) chains[i] = hn::Iota(tag, static_cast<float>(i));
#pragma GCC unroll 4
  for (std::int64_t step = 0; step < steps; ++step) {
    for (auto& chain : chains) chain = hn::MulAdd(chain, factors, factors);
  }
  auto total = hn::Zero(tag);
  for (const auto& chain : chains) total = hn::Add(total, chain);
  return hn::GetLane(hn::SumOfLanes(tag, total));
}

/// Threads take small jobs as they come free, so that one slow core does not lower the peak.
Contender target_peak(double operations) {
  const int threads = core::cpu_threads();
  const int jobs = 64 * threads;
  const double per_step =
      2.0 * kChains * jobs * static_cast<double>(hn::Lanes(hn::ScalableTag<float>()));
  const auto steps = static_cast<std::int64_t>(operations / per_step) + 1;
  const auto work = [=](StreamView /*unused*/) {
    std::atomic<int> taken = 0;
    core::run_workers(threads, [&](int /*thread*/) {
      volatile float factor = -0.999F;  // Volatile, so that the compiler can't skip the work.
      [[maybe_unused]] volatile float total = 0;
      while (taken++ < jobs) total = run_chains(steps, factor);
    });
  };
  return {fmt::format("{} FMA", hwy::TargetName(HWY_TARGET)), work,
          per_step * static_cast<double>(steps)};
}

}  // namespace
}  // namespace griffin::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace griffin::bench {

HWY_EXPORT(target_peak);

Contender fma_peak(double operations) { return HWY_DYNAMIC_DISPATCH(target_peak)(operations); }

}  // namespace griffin::bench
#endif
