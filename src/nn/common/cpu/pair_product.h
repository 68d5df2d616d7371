/// Products of bfloat16 matrices into float32, by the instructions that multiply pairs along K:
/// AMX's tdpbf16ps and AVX-512's vdpbf16ps. Each product of two numbers is exact. Both
/// instructions take a denormal for zero.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/float16.h"

namespace griffin::nn::cpu {

/// A tile is 16 cache lines, and covers one step of kTileK along K. A line of the left matrix is
/// the step's part of one row. A line of the right has a pair along K for each of 16 columns.
inline constexpr std::int64_t kTileRows = 16;
inline constexpr std::int64_t kTileK = 32;
inline constexpr std::int64_t kTileElements = kTileRows * kTileK;

/// A panel is the tiles of 16 columns, step after step. The right matrix is four panels.
inline constexpr std::int64_t kPairPanels = 4;
inline constexpr std::int64_t kPairColumns = kPairPanels * kTileRows;

/// A product that is cut at multiples of this along K keeps its bits.
inline constexpr std::int64_t kPairRunK = 6 * kTileK;

/// Memory that the caller will need next.
struct Lookahead {
  const void* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t row_bytes = 0;
  std::int64_t pitch_bytes = 0;
};

/// acc = left·right, plus the old acc if `add`. All three are aligned to 64 bytes.
struct PairProduct {
  const core::BFloat16* left;  ///< For each kTileRows rows, their tiles step after step.
  std::int64_t rows;
  const core::BFloat16* right;
  std::int64_t panel_stride;  ///< In elements.
  std::int64_t steps;
  bool add;
  float* acc;  ///< Rows of kPairColumns. It and `left` have room for whole tiles.
  std::int64_t panels = kPairPanels;  ///< Or one, with one tile of rows and no `add`.
  Lookahead ahead{};                  ///< Prefetched meanwhile, at an even pace.
  Lookahead results{};                ///< Likewise: where the caller will store `acc`.
};

struct PairMultiplier {
  std::string_view name;
  void (*multiply)(const PairProduct& product);
  /// Whether it beats FMA even with three rows for each float32 row.
  bool repays_splitting;
};

/// Null if the processor has neither instruction.
const PairMultiplier* pair_multiplier();

/// Where a row's part of a step lies in a left matrix of `steps`.
constexpr std::int64_t left_offset(std::int64_t row, std::int64_t step, std::int64_t steps) {
  return (row / kTileRows * steps + step) * kTileElements + row % kTileRows * kTileK;
}

}  // namespace griffin::nn::cpu
