/// The fitted GEMM's tiles. Both sides go in steps of 8, so that a tile fits any number of tokens
/// and the tiles fill a whole wave. None of it needs CUDA.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "core/partition.h"
#include "nn/dense/cuda/hopper/plan.h"

namespace griffin::nn::hopper {

/// wgmma's step along N, and the rows of one swizzle pattern.
inline constexpr int kFitStep = 8;
inline constexpr int kStripRows = 64;
inline constexpr int kMostStrips = 4;

/// The widest wgmma for which a consumer with that many strips has the registers.
constexpr int widest_wgmma(int own_strips) { return own_strips == 1 ? 256 : 192; }

/// The largest cluster that every Hopper GPU allows.
inline constexpr int kLargestFittedCluster = 8;
inline constexpr int kMostFittedStages = 32;

/// Of a block's 227 KiB, all but the barriers. It holds the ring, and later the partial results.
inline constexpr int kFittedRingBytes = 226 << 10;

enum class Multicast : std::uint8_t { input, weights };

struct FittedPlan {
  /// Swap-AB: the weights are wgmma's A and the tokens its B. A is multiplied in strips of 64 rows,
  /// so the operand that needs the finer fit belongs on B's side.
  bool swapped = false;
  int tokens = 0;
  int weight_rows = 0;  ///< With a gate, half of them are the gate's.
  int sharers = 1;      ///< The blocks that multicast one operand to each other: 1, 2 or 4.
  Multicast multicast = Multicast::input;
  int splits = 1;  ///< Split-K. A cluster is the sharers times the splits.

  [[nodiscard]] constexpr int a_rows() const { return swapped ? weight_rows : tokens; }
  [[nodiscard]] constexpr int b_rows() const { return swapped ? tokens : weight_rows; }
  [[nodiscard]] constexpr int strips() const { return (a_rows() + kStripRows - 1) / kStripRows; }
  [[nodiscard]] constexpr int cluster() const { return sharers * splits; }
  [[nodiscard]] constexpr int stage_bytes() const { return (tokens + weight_rows) * kRowBytes; }

  /// The two consumers divide the strips. If there is only one, they take alternate k-tiles.
  [[nodiscard]] constexpr int turns() const { return strips() == 1 ? 2 : 1; }

  [[nodiscard]] constexpr int sharers_of(Multicast operand) const {
    return multicast == operand ? sharers : 1;
  }

  [[nodiscard]] constexpr int stages() const {
    // A's last strip is read whole, so it may reach past the last stage.
    const int room = kFittedRingBytes - (strips() * kStripRows - a_rows()) * kRowBytes;
    return std::min(room / stage_bytes(), kMostFittedStages) / turns() * turns();
  }

  /// A tile of partial results has a row of float32 for each token. The pitch avoids bank
  /// conflicts.
  [[nodiscard]] constexpr int partial_pitch() const {
    return swapped ? strips() * kStripRows + 4 : weight_rows | 8;
  }
  [[nodiscard]] constexpr int partial_rows() const {
    return swapped ? tokens : strips() * kStripRows;
  }

  /// Every consumer of every split gets at least one. Those beyond K read as zeros.
  [[nodiscard]] constexpr int k_tiles(const GemmShape& shape) const {
    return std::max(static_cast<int>(core::ceil_div(shape.k, kTileK)), splits * turns());
  }

  constexpr bool operator==(const FittedPlan&) const = default;
};

/// Whether the kernel can run it.
bool is_valid(const FittedPlan& plan, const GemmShape& shape);

/// The clusters of a launch. Its x runs along the smaller operand, which then stays in L2.
struct FittedGrid {
  int along_tokens;
  int along_weights;
  bool x_is_tokens;

  [[nodiscard]] constexpr int count() const { return along_tokens * along_weights; }
};

FittedGrid grid_of(const FittedPlan& plan, const GemmShape& shape);

/// What the choice of a plan depends on, of the GPU.
struct Capacity {
  /// By the size of a cluster, how many run at once. A cluster lies within one GPC, so the larger
  /// ones leave some SMs idle.
  std::array<int, kLargestFittedCluster + 1> clusters{};
  double bytes_per_ns = 0;  ///< The memory's peak.

  [[nodiscard]] constexpr int processors() const { return clusters[1]; }
  constexpr auto operator<=>(const Capacity&) const = default;
};

/// For each way to cut up the tokens and K, the narrowest tiles that need no further wave.
std::vector<FittedPlan> fitted_candidates(const GemmShape& shape, const Capacity& capacity);

}  // namespace griffin::nn::hopper
