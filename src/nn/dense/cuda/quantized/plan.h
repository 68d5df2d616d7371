/// How the products with a quantised weight are divided. Plain host code.
#pragma once

#include "nn/dense/cuda/hopper/fitted_plan.h"
#include "nn/dense/cuda/quantized/layout.h"
#include "nn/dense/gemm.h"

namespace griffin::nn::tiled {

inline constexpr int kWarpStreams = 4;
inline constexpr int kMostMatvecWarps = 16;
/// A deeper ring only delays the input, whose loads queue behind it.
inline constexpr int kMostMatvecStages = 3;

/// A block has `pairs` of strips, and `splits` streams for each strip.
struct MatvecPlan {
  int blocks;
  int warps;
  int pairs;
  int span;  ///< From a pair's first strip to its second. Zero with a gate.
  int splits;
  int steps;
  int stages;
  int stream_bytes;  ///< In a stage.
  int stage_bytes;
  int shared_bytes;
};

/// `head_dim` is zero unless the results are heads.
bool suits_matvec(const GemmShape& shape, const Layout& layout, int head_dim);

/// For a product that suits it. A block gets at most `shared_bytes`, which must be 96 KiB or more.
MatvecPlan plan_matvec(const GemmShape& shape, const Layout& layout, int head_dim, int processors,
                       std::int64_t shared_bytes);

inline constexpr int kGemvTokens = 2 * kOctet;
inline constexpr int kGemvWarps = 16;
inline constexpr int kWarpStrips = 4;
inline constexpr int kGemvStages = 2;

/// A block's warps form teams. A team has up to kWarpStrips strips, and its warps divide K.
struct GemvPlan {
  int blocks;
  int teams;  ///< With a gate, each is doubled for it.
  int splits;
  int team_strips;  ///< The most.
  int share;        ///< The strips of a block.
  int stage_bytes;
  int warp_bytes;        ///< Its ring, which at the end holds its sums.
  bool is_bulk = false;  ///< Only where Hopper's code runs.
};

/// Of the rows of a warp's sums, a token each.
constexpr int sums_pitch(int strips) { return strips * kStripRows + 4; }

/// For at most kGemvTokens. A block gets at most `shared_bytes`, which must be 96 KiB or more.
GemvPlan plan_gemv(const GemmShape& shape, const Layout& layout, int processors,
                   std::int64_t shared_bytes);

/// The weight rows of a GEMM's tile: with a gate, half of them are the gate's.
inline constexpr int kBlockStrips = 8;
inline constexpr int kNarrowestTile = 32;
inline constexpr int kWidestTile = 256;
inline constexpr int kMostGemmStages = 16;

/// Narrow tiles have a kernel of their own, with two blocks on an SM: their steps are so short that
/// only more warps hide their latency.
inline constexpr int kWidestNarrowTile = 64;
constexpr int blocks_per_sm(int width) { return width <= kWidestNarrowTile ? 2 : 1; }

struct GemmPlan {
  int width;    ///< A tile's tokens: a power of two.
  int splits;   ///< The blocks of a cluster that divide K. Each then has only one tile.
  int sharers;  ///< Or 2, for a cluster whose blocks multicast the input.
  int blocks;
  bool is_fp8;  ///< Whether the input is rounded to fp8.
};

constexpr int narrowest_tile(bool is_fp8) { return is_fp8 ? 128 : kNarrowestTile; }

/// A step takes 128 bytes of each token.
constexpr int step_tiles(bool is_fp8) { return is_fp8 ? 2 : 1; }

constexpr std::int64_t feature_tiles(const Layout& layout, Epilogue epilogue) {
  return core::ceil_div(layout.strips * weight_count(epilogue), kBlockStrips);
}

/// With as many blocks as are of use, and no multicast for a narrow tile. There are no more
/// `splits` than steps.
GemmPlan make_gemm_plan(const GemmShape& shape, const Layout& layout, GemmPlan plan,
                        const hopper::Capacity& capacity);

GemmPlan plan_gemm(const GemmShape& shape, const Layout& layout, bool is_fp8,
                   const hopper::Capacity& capacity);

}  // namespace griffin::nn::tiled
