/// How a GEMM is cut into tiles and assigned to a Hopper GPU's blocks. None of it needs CUDA.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/host_device.h"
#include "nn/dense/gemm.h"

namespace griffin::nn::hopper {

/// 128 bytes, the widest row that TMA swizzles.
inline constexpr int kTileK = 64;
inline constexpr int kRowBytes = 2 * kTileK;

/// The results that a block works on at a time. With a gate, half of its N is the gate's, so the
/// tile yields half as many columns.
struct Tile {
  int m = 0;
  int n = 0;
  /// Whether two consumers take alternate tiles, so that one's epilogue hides behind the other's
  /// mainloop. Otherwise two or three cooperate, and divide its M.
  bool ping_pong = false;
  int stages = 0;  ///< Of operands, in shared memory.

  [[nodiscard]] constexpr int consumers() const { return m == 192 ? 3 : 2; }

  /// Whether a consumer has the registers to keep its results, and writes them out during the
  /// mainloop of its next tile.
  [[nodiscard]] constexpr bool holds_results() const { return !ping_pong && m == 128; }

  /// Whether it has split-K. Larger tiles' accumulators take too long to exchange.
  [[nodiscard]] constexpr bool may_split() const { return ping_pong && n <= 128; }

  /// SwiGLU's epilogue is long, so it needs ping-pong to hide it, or the largest tile to repay it.
  [[nodiscard]] constexpr bool serves(Epilogue epilogue) const {
    return ping_pong || m == 256 || epilogue != Epilogue::swiglu;
  }

  constexpr bool operator==(const Tile&) const = default;
};

/// From the one that moves the least data for each multiplication to the one that moves the most.
/// 256 x 192 hides none of its epilogue, and 128 x 256 only the stores. 192 x 192 is for GEMMs that
/// it covers in one wave. The others hide all of it.
inline constexpr std::array kTiles{Tile{256, 192, false, 3}, Tile{128, 256, false, 4},
                                   Tile{192, 192, false, 4}, Tile{128, 192, true, 4},
                                   Tile{128, 128, true, 6},  Tile{64, 128, true, 8},
                                   Tile{64, 64, true, 8}};

inline constexpr int kMostSplits = 4;

/// Of those that multicast.
inline constexpr int kLargestCluster = 4;

/// In tiles, one for each block. The weights are multicast along M, and the input along N.
struct ClusterShape {
  int m = 1;  ///< 1, 2 or 4.
  int n = 1;  ///< 1, or 2 if m is 2.

  [[nodiscard]] GRIFFIN_HOST_DEVICE constexpr int size() const { return m * n; }
};

struct TileCoord {
  int row = 0;
  int column = 0;
};

/// About the side of the square that a wave of wide tiles covers. No shape reads less.
inline constexpr int kBandHeight = 2048;

/// The rasterisation of the grid of clusters: down each column of a band of rows, and through the
/// bands back and forth. A wave then covers a compact patch, and shares its operands through L2.
struct ClusterOrder {
  int rows = 0;
  int columns = 0;
  int band_rows = 0;

  [[nodiscard]] GRIFFIN_HOST_DEVICE int count() const { return rows * columns; }

  GRIFFIN_HOST_DEVICE TileCoord operator[](int index) const {
    const int band = index / (band_rows * columns);
    const int top = band * band_rows;
    const int height = rows - top < band_rows ? rows - top : band_rows;
    const int in_band = index - top * columns;
    const int column = in_band / height;
    return {top + in_band % height, band % 2 == 0 ? column : columns - 1 - column};
  }
};

/// Columns that one kind of tile covers.
struct Pass {
  Tile tile;
  ClusterShape cluster_shape;
  int blocks = 0;  ///< They are persistent: each takes tile after tile.
  ClusterOrder order;
  int stages = tile.stages;  ///< Those in use: from two to all that the tile has.
  /// Split-K: the blocks that divide each tile's K, as a cluster. If there are several, the cluster
  /// shape is 1 x 1, and each block has only one tile.
  int splits = 1;
};

struct Plan : Pass {
  /// Smaller tiles for the last columns, which would leave most of a wave of the first pass idle.
  std::optional<Pass> rest{};
};

/// Of the result, for a whole tile.
constexpr int columns_of(const Tile& tile, Epilogue epilogue) {
  return tile.n / weight_count(epilogue);
}

/// Of the result, with any that overhang its edge.
constexpr std::int64_t columns_of(const Pass& pass, Epilogue epilogue) {
  return std::int64_t{pass.order.columns} * pass.cluster_shape.n * columns_of(pass.tile, epilogue);
}

/// Whether so few blocks need the same weights that they read them at one moment, and never again.
constexpr bool streams_weights(const GemmShape& shape) { return shape.m <= 512; }

/// Whether the weights are the smaller operand, and small enough to stay in L2. Each wave then
/// takes whole rows of tiles, so that no later one needs its input.
constexpr bool streams_input(const GemmShape& shape) {
  constexpr std::int64_t kResidentElements = 4 << 20;
  const std::int64_t weight_rows = shape.n * weight_count(shape.epilogue);
  return !streams_weights(shape) && weight_rows <= shape.m &&
         weight_rows * shape.k <= kResidentElements;
}

/// Whether it takes long enough, at about 50 microseconds, to repay the second launch that
/// clusters of four need.
constexpr bool repays_large_clusters(const GemmShape& shape) {
  constexpr double kLeastMultiplications = 1.6e10;
  const auto results = static_cast<double>(shape.m) * static_cast<double>(shape.n);
  return results * weight_count(shape.epilogue) * static_cast<double>(shape.k) >=
         kLeastMultiplications;
}

/// Whether TMA's coordinates reach every element.
bool can_address(const GemmShape& shape);

/// Whether the type is 16-bit too, and all rows are whole vectors.
bool can_serve(const GemmShape& shape);

/// In proportion to its time: the multiplications that one SM could do meanwhile.
double cost_of(const Plan& plan, const GemmShape& shape);

/// With this tile, in clusters of 1, 2 or 4. Any `rest` has a tile of its own.
Plan make_plan(const GemmShape& shape, const Tile& tile, int cluster, int processors);

/// With `splits` blocks for each tile, if the tile and K allow it and they all fit at once.
std::optional<Plan> make_split_plan(const GemmShape& shape, const Tile& tile, int splits,
                                    int processors);

/// `shape` is not empty.
std::vector<Plan> persistent_candidates(const GemmShape& shape, int processors);

}  // namespace griffin::nn::hopper
