/// The choice of kernel, tile, split and order on a GPU. It is plain host code.
#pragma once

#include <array>
#include <cstdint>

#include "core/gpu.h"
#include "nn/attention/problem.h"

namespace griffin::nn::attend {

/// The rows of one mma.sync.
inline constexpr int kMmaRows = 16;

/// The sequences that a launch serves, by their number of queries. A paged batch takes two
/// launches: one for the sequences that decode, and one for those in prefill.
struct QueryRange {
  int least;
  int most;

  [[nodiscard]] constexpr bool contains(int queries) const {
    return least <= queries && queries <= most;
  }
};

/// The head sizes that the kernels on mma.sync are built for.
constexpr int padded_head_dim(int unpadded) {
  return unpadded <= 64 ? 64 : unpadded <= 128 ? 128 : kLargestHeadDim;
}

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
  const int head_dim = padded_head_dim(unpadded);
  const int bytes = head_dim * static_cast<int>(element_size(dtype));
  // With these, the largest tile fits the 99 KiB of sm_86, and its accumulators fit the registers.
  const int keys = std::clamp((decoding ? 8 << 10 : 16 << 10) / bytes, 16, 64);
  const int warp_rows = decoding || head_dim == kLargestHeadDim ? kMmaRows : 2 * kMmaRows;
  return {head_dim, decoding ? 1 : 4, warp_rows, keys, bytes};
}

constexpr PortableTile portable_tile(const Shape& shape, bool decoding) {
  return portable_tile(shape.dtype, std::max(shape.head_dim, shape.value_dim), decoding);
}

inline constexpr int kDecodeRows = 8;

/// The keys of one mma.sync. A paged cache's blocks must hold whole strips.
inline constexpr int kDecodeStrip = 16;

/// What a warp of the decode kernel holds at a time.
struct DecodeTile {
  int head_dim;  ///< Padded with zeros.
  int keys;
  int most_warps;  ///< That a multiprocessor has the registers for.

  [[nodiscard]] constexpr int warp_bytes() const {
    return kDecodeRows * (head_dim + 10) * static_cast<int>(sizeof(float));
  }
};

constexpr DecodeTile decode_tile(int unpadded) {
  const int head_dim = padded_head_dim(unpadded);
  return {head_dim, (head_dim == 64 ? 2 : 1) * kDecodeStrip, head_dim == kLargestHeadDim ? 8 : 16};
}

constexpr DecodeTile decode_tile(const Shape& shape) {
  return decode_tile(std::max(shape.head_dim, shape.value_dim));
}

inline constexpr int kMostSplits = 64;

/// For one of the kernels with split-KV.
struct SplitPlan {
  enum class Kernel : std::uint8_t { portable_prefill, portable_decode, decode };

  Kernel kernel;
  int row_tiles;   ///< For each KV head.
  int splits = 1;  ///< Blocks that divide a tile's keys, whose results a second kernel merges.
  int warps = 0;   ///< Of a block, for Kernel::decode.

  [[nodiscard]] constexpr std::int64_t blocks(const Shape& shape) const {
    return std::int64_t{shape.batch} * shape.kv_heads * row_tiles * splits;
  }
};

/// With only as many keys as a tile of queries can see through the window.
Shape shape_in_reach(const Problem& problem);

/// Of the sequences with up to this many queries, a paged batch is said to decode.
constexpr int most_decoding_queries(const Shape& shape) {
  return std::max(kMmaRows / shape.group(), 1);
}

/// A bound on the tiles of a ragged batch, if each has `tile_rows` and a query takes `query_rows`.
int most_ragged_tiles(const Problem& problem, QueryRange served, int query_rows, int tile_rows);

/// The fastest for the sequences that are `served`, if Hopper's kernel does not take them.
SplitPlan plan_splits(const Problem& problem, QueryRange served, const core::GpuInfo& gpu);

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
  /// Whether it has the code for a window and a softcap. Even unused, that costs a kernel up to 7%.
  bool is_general = false;
};

inline constexpr std::array kHopperTiles{
    HopperTile{32, 32, 128, 2, 8},       HopperTile{64, 64, 128, 2, 8},
    HopperTile{80, 80, 128, 2, 4},       HopperTile{96, 96, 128, 2, 4},
    HopperTile{128, 128, 128, 2, 4},     HopperTile{192, 128, 96, 1, 4},
    HopperTile{192, 192, 96, 1, 4},      HopperTile{256, 256, 64, 1, 4},
    HopperTile{64, 64, 128, 2, 8, true}, HopperTile{128, 128, 128, 2, 4, true},
    HopperTile{256, 256, 64, 1, 4, true}};

/// The index of the first that serves.
constexpr int hopper_tile_for(const Shape& shape, bool is_general) {
  int index = 0;
  while (kHopperTiles[index].head_dim < shape.head_dim ||
         kHopperTiles[index].value_dim < shape.value_dim ||
         kHopperTiles[index].is_general != is_general) {
    ++index;
  }
  return index;
}

constexpr int hopper_tile_for(const Problem& problem) {
  return hopper_tile_for(problem.shape,
                         problem.softcap != 0 || problem.window < problem.shape.keys);
}

/// The keys that TMA moves at a time, where it can't move a whole block of them.
int hopper_piece_keys(const Problem& problem);

/// Whether Hopper's kernel can serve those sequences, and would be faster than the `rival`.
bool suits_hopper(const Problem& problem, QueryRange served, const SplitPlan& rival,
                  const core::GpuInfo& gpu);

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
  int heads;  ///< A ragged batch is ordered as one sequence, whose tiles are ranks in RaggedTiles.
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

TileOrder order_tiles(const Problem& problem, QueryRange served, const core::GpuInfo& gpu);

}  // namespace griffin::nn::attend
