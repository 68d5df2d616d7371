#include "bench/nn/copy_bandwidth.h"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <numeric>
#include <span>

#include "bench/nn/cuda/copy_kernels.h"
#include "core/cpu.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "core/partition.h"
#include "core/simd_targets.h"

// Highway compiles the rest of this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/nn/copy_bandwidth.cpp"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace griffin::bench::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Stores that pass the caches by spare the read of each line, but some cores issue them slowly.
void copy_words(const std::uint32_t* source, std::uint32_t* destination, core::Range words,
                bool past_caches) {
  const hn::ScalableTag<std::uint32_t> tag;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(tag));
  for (std::int64_t i = words.begin; i < words.end; i += lanes) {
    const auto vector = hn::Load(tag, source + i);
    past_caches ? hn::Stream(vector, tag, destination + i)
                : hn::Store(vector, tag, destination + i);
  }
  hwy::FlushStream();
}

}  // namespace
}  // namespace griffin::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace griffin::bench {
namespace {

HWY_EXPORT(copy_words);

/// Far beyond the caches. A GPU needs more, or its ramps at either end would show.
constexpr std::int64_t kCpuBytes = std::int64_t{1} << 28;
constexpr std::int64_t kGpuBytes = std::int64_t{1} << 30;
constexpr std::int64_t kCheckedWords = 1024;

/// Each thread gets the same share every time, so the pages that it touches first lie near it.
void for_each_share(const Buffer& buffer, const std::function<void(core::Range)>& work) {
  constexpr std::int64_t kPageWords = 1024;
  const int threads = core::cpu_threads();
  const std::int64_t words = buffer.size() / element_size(DType::int32);
  core::run_workers(threads,
                    [&](int thread) { work(core::share_of(words, threads, thread, kPageWords)); });
}

std::vector<Work> prepare_copies(Buffer& source, Buffer& destination) {
  if constexpr (core::kCudaBuilt) {
    if (source.device().is_cuda()) {
      fill_with_noise(source);
      return gpu_copies(source, destination);
    }
  }
  auto* from = static_cast<std::uint32_t*>(source.data());
  auto* to = static_cast<std::uint32_t*>(destination.data());
  for_each_share(source, [&](core::Range words) {
    std::iota(from + words.begin, from + words.end, static_cast<std::uint32_t>(words.begin));
  });
  const auto make_copy = [&](bool past_caches) -> Work {
    return [=, &source](StreamView /*unused*/) {
      for_each_share(source, [&](core::Range words) {
        HWY_DYNAMIC_DISPATCH(copy_words)(from, to, words, past_caches);
      });
    };
  };
  return {make_copy(false), make_copy(true)};
}

std::vector<std::int32_t> last_words(const Buffer& buffer) {
  std::vector<std::int32_t> words(kCheckedWords);
  const auto* end =
      static_cast<const std::int32_t*>(buffer.data()) + buffer.size() / element_size(DType::int32);
  copy({end - kCheckedWords, DType::int32, {kCheckedWords}, buffer.device()},
       {words.data(), DType::int32, {kCheckedWords}});
  synchronize(buffer.device());
  return words;
}

/// Large copies of each kind.
class Copies {
 public:
  explicit Copies(Device device)
      : source_(bytes_for(device), device),
        destination_(source_.size(), device),
        works_(prepare_copies(source_, destination_)) {}

  [[nodiscard]] const std::vector<Work>& works() const { return works_; }

  /// Of the fastest, given the seconds of each.
  [[nodiscard]] double bandwidth(std::span<const double> seconds) const {
    if (last_words(source_) != last_words(destination_)) core::fail("bench", "the copy is wrong");
    return 2 * static_cast<double>(source_.size()) / std::ranges::min(seconds);
  }

 private:
  static std::int64_t bytes_for(Device device) {
    const auto eighth = std::bit_floor(static_cast<std::uint64_t>(device_info(device).memory / 8));
    return std::min(device.is_cpu() ? kCpuBytes : kGpuBytes, static_cast<std::int64_t>(eighth));
  }

  Buffer source_;
  Buffer destination_;
  std::vector<Work> works_;
};

double measure(Device device) {
  const Copies copies(device);
  return copies.bandwidth(time_in_turns(
      device, copies.works(), {.clock = Clock::graph, .calls_per_round = device.is_cpu() ? 1 : 4}));
}

}  // namespace

double copy_bandwidth(Device device) {
  static std::mutex mutex;
  static std::map<std::string, double> measured;
  const std::lock_guard lock(mutex);
  double& bandwidth = measured[to_string(device)];
  if (bandwidth == 0) bandwidth = measure(device);
  return bandwidth;
}

BesideCopy measure_beside_copy(Device device, const Work& work, const Timing& timing) {
  constexpr double kGigabyte = 1e9;
  const std::string name = "copy bandwidth";
  if (device.is_cuda()) {
    const Figure ceiling{name, copy_bandwidth(device) / kGigabyte};
    return {measure_alone(device, work, timing), ceiling};
  }
  const Copies copies(device);
  std::vector<Work> contenders = copies.works();
  contenders.insert(contenders.begin(), work);
  const auto [ours, seconds] = measure_in_turns(device, contenders, timing);
  return {ours,
          {name, copies.bandwidth(std::span(seconds).subspan(1)) / kGigabyte, /*took_turns=*/true}};
}

}  // namespace griffin::bench
#endif
