/// What the benchmarks on drawn shapes share: random sizes and data, the clock, and the outcome.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <string>

#include "bench/cuda/gpu_timer.h"
#include "griffin/buffer.h"
#include "griffin/nn/reductions.h"
#include "testing/reference.h"

namespace griffin::bench {

inline constexpr DType kDrawnType = DType::bfloat16;
inline constexpr std::int64_t kDrawnBytes = element_size(kDrawnType);

/// One case, beside its peer.
struct Outcome {
  std::string detail;
  std::int64_t rows = 0;
  double operations = 0;
  double ours = 0;  ///< Seconds, as are the peer's.
  double peer = 0;
  double own_kernel = 0;  ///< Of a `linear` on Hopper, were it never left to cuBLASLt.

  [[nodiscard]] double ratio() const { return peer / ours; }
};

/// A multiple of `step`.
inline std::int64_t log_uniform(std::mt19937_64& random, std::int64_t least, std::int64_t most,
                                std::int64_t step = 1) {
  const double value =
      std::exp(std::uniform_real_distribution(std::log(least), std::log(most))(random));
  return std::llround(value / static_cast<double>(step)) * step;
}

/// A block of random values again and again. Its length is a prime number of vectors, so that no
/// two rows of a matrix are alike.
inline Buffer random_buffer(std::int64_t elements, double deviation, Device device) {
  constexpr std::int64_t kBlock = std::int64_t{524'287} * 8;
  const auto block = reference::random_matrix(kDrawnType, 1, kBlock, deviation, elements);
  Buffer buffer(elements * kDrawnBytes, device);
  auto* const start = static_cast<std::byte*>(buffer.data());
  copy(block.view(), {start, kDrawnType, {1, kBlock}, device});
  for (std::int64_t done = kBlock; done < elements; done *= 2) {
    const Dims shape{std::min(done, elements - done)};
    copy({start, kDrawnType, shape, device},
         {start + done * kDrawnBytes, kDrawnType, shape, device});
  }
  synchronize(device);
  return buffer;
}

/// A layer, given which of several sets of weights or keys to use.
using Layer = std::function<void(int turn, StreamView stream)>;

/// Enough that launching the graph is a small part of its time.
inline int calls_per_round(double rough_seconds) {
  constexpr double kRoundSeconds = 300e-6;
  return static_cast<int>(std::clamp(kRoundSeconds / rough_seconds, 2.0, 32.0));
}

/// Times layers whose operands come from memory, as a model's do.
class ColdClock {
 public:
  explicit ColdClock(Device device)
      : other_data_(random_buffer(kOtherElements, 1, device)),
        variance_(kDrawnBytes, device),
        stream_(device) {}

  [[nodiscard]] const Stream& stream() const { return stream_; }

  /// A round fills L2 with other data, and then replays a graph of that many turns.
  [[nodiscard]] Timer timer(const Layer& layer, int calls) {
    const auto round = [&](StreamView stream) {
      for (int turn = 0; turn < calls; ++turn) layer(turn, stream);
    };
    const Timer graph = make_gpu_timer(stream_, round, Clock::graph);
    graph();  // The first replay uploads it.
    return [this, graph, calls] {
      nn::variance(other_data_.view(kDrawnType, {kOtherElements}), variance_.view(kDrawnType, {1}),
                   {}, {}, stream_);
      return graph() / calls;
    };
  }

 private:
  /// Over twice the L2 of an H100 or H200.
  static constexpr std::int64_t kOtherElements = 64 << 20;

  Buffer other_data_;
  Buffer variance_;
  Stream stream_;
};

}  // namespace griffin::bench
