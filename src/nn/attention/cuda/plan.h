/// The choice of kernel, tile, split and order on a GPU. It is plain host code.
#pragma once

#include <array>
#include <cstdint>

#include "core/gpu.h"
#include "nn/attention/problem.h"

namespace griffin::nn::attend {

/// The rows of one mma.sync.
inline constexpr int kMmaRows = 16;

/// What one block of the portable kernel holds at a time.
struct PortableTile {
  int head_dim;  ///< Padded with zeros.
  int warps;
  int warp_rows;
  int keys;
  int row_bytes;

  [[nodiscard]] constexpr int rows() const { return warps * warp_rows; }
  [[nodiscard]] constexpr int shared_bytes() const {
    return (rows() + 2 * keys) * row_bytes + keys * static_cast<int>(sizeof(int));
  }
};

/// A decoding tile is one warp with the fewest rows, of which many fit a multiprocessor.
constexpr PortableTile portable_tile(DType dtype, int unpadded, bool decoding) {
  int head_dim = 64;
  while (head_dim < unpadded) head_dim *= 2;
  const int bytes = head_dim * static_cast<int>(element_size(dtype));
  // With these, the largest tile fits the 99 KiB of sm_86, and its accumulators fit the registers.
  const int keys = std::clamp((decoding ? 8 << 10 : 16 << 10) / bytes, 16, 64);
  const int warp_rows = decoding || head_dim == kLargestHeadDim ? kMmaRows : 2 * kMmaRows;
  return {head_dim, decoding ? 1 : 4, warp_rows, keys, bytes};
}

constexpr PortableTile portable_tile(const Shape& shape, bool decoding) {
  return portable_tile(shape.dtype, std::max(shape.head_dim, shape.value_dim), decoding);
}

inline constexpr int kMostSplits = 64;

struct PortablePlan {
  bool decoding = false;
  int row_tiles = 0;  ///< For each KV head.
  int splits =
      1;  ///< Split-KV: blocks that divide a tile's keys, whose results a second kernel merges.

  [[nodiscard]] constexpr std::int64_t blocks(const Shape& shape) const {
    return std::int64_t{shape.batch} * shape.kv_heads * row_tiles * splits;
  }
};

/// With only as many keys as a tile of queries can see through the window.
Shape shape_in_reach(const Problem& problem);

PortablePlan plan_portable(const Shape& shape, const core::GpuInfo& gpu);

/// For each row and split: a head of accumulators, then the largest score and the sum of weights.
constexpr std::int64_t partial_bytes(std::int64_t partial_rows, int value_dim) {
  return partial_rows * (value_dim + 2) * std::int64_t{sizeof(float)};
}

/// No plan for up to `rows` rows has more rows times splits, unless it has one split.
std::int64_t most_partial_rows(std::int64_t rows, const core::GpuInfo& gpu);

inline constexpr int kHopperRows = 128;

/// What one of Hopper's kernels holds in shared memory. Smaller heads are padded with zeros by TMA.
struct HopperTile {
  int head_dim;
  int value_dim;
  int keys;
  int query_stages;  ///< With two, a tile's last step overlaps the next tile's first.
  int key_stages;    ///< For keys and values together.
};

inline constexpr std::array kHopperTiles{
    HopperTile{32, 32, 128, 2, 8},  HopperTile{64, 64, 128, 2, 8},   HopperTile{80, 80, 128, 2, 4},
    HopperTile{96, 96, 128, 2, 4},  HopperTile{128, 128, 128, 2, 4}, HopperTile{192, 128, 96, 1, 4},
    HopperTile{192, 192, 96, 1, 4}, HopperTile{256, 256, 64, 1, 4}};

/// The index of the first that is large enough.
constexpr int hopper_tile_for(const Shape& shape) {
  int index = 0;
  while (kHopperTiles[index].head_dim < shape.head_dim ||
         kHopperTiles[index].value_dim < shape.value_dim) {
    ++index;
  }
  return index;
}

/// Whether Hopper's kernel can serve the problem, and would be the faster.
bool suits_hopper(const Problem& problem, const core::GpuInfo& gpu);

/// A static tile scheduler for persistent blocks, with no counter to share.
struct TileOrder {
  enum class Kind : std::uint8_t {
    /// Head after head, so that blocks running together share keys in the L2 cache.
    by_head,
    /// As `by_head`, in causal pairs of equal work: the longest tile left, then the shortest.
    paired,
    /// The longest causal tiles of all heads first, dealt back and forth over the blocks.
    longest_first
  };

  struct Tile {
    int head;  ///< Counted through the whole batch. From `heads` on, the block has no more work.
    int index;
  };

  Kind kind;
  int heads;
  int tiles;  ///< Of each head.
  int blocks;

  /// A block's tile at `turn`, which starts at zero. It moves `turn` on.
  [[nodiscard]] constexpr Tile take(int block, int& turn) const {
    const int now = turn++;
    if (kind == Kind::by_head)
      return {(now * blocks + block) / tiles, (now * blocks + block) % tiles};
    if (kind == Kind::longest_first) {
      const int rank = now * blocks + (now % 2 == 0 ? block : blocks - 1 - block);
      return {rank < heads * tiles ? rank % heads : heads, tiles - 1 - rank / heads};
    }
    const int pairs = (tiles + 1) / 2;
    const int pair = now / 2 * blocks + block;
    const int shorter = pair % pairs;
    const int longer = tiles - 1 - shorter;
    if (shorter == longer) ++turn;
    return {pair / pairs, now % 2 == 0 ? longer : shorter};
  }
};

TileOrder order_tiles(const Shape& shape, bool causal, const core::GpuInfo& gpu);

}  // namespace griffin::nn::attend
