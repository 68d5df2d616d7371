// The microkernels for AMX and AVX-512 BF16. With AMX, four tiles of accumulators stay in
// registers along all of K: two by two, as in Intel's optimisation manual, or one by four for a
// last tile of rows. A GEMV has one.
#include "nn/common/cpu/pair_product.h"

#include <algorithm>

#include "core/partition.h"
#include "nn/common/cpu/extensions.h"
#include "nn/common/cpu/pair_instructions.h"

namespace griffin::nn::cpu {
namespace {

constexpr std::int64_t kLineBytes = 64;
constexpr std::int64_t kAccStride = kPairColumns * sizeof(float);

/// A GEMV waits for memory, which it reads as one stream, 4 KiB ahead.
constexpr std::int64_t kGemvAhead = 4 * kTileElements;

/// Brings a Lookahead into L2 over a number of turns. In a burst, the prefetches would take all of
/// the fill buffers, and stall the loads of tiles.
class PacedFetch {
 public:
  PacedFetch(const Lookahead& ahead, std::int64_t turns)
      : ahead_(ahead),
        row_(static_cast<const std::byte*>(ahead.data)),
        lines_a_turn_(core::ceil_div(ahead.rows * core::ceil_div(ahead.row_bytes, kLineBytes),
                                     std::max<std::int64_t>(turns, 1))) {}

  void take_turn() {
    for (std::int64_t i = 0; i < lines_a_turn_ && ahead_.rows > 0; ++i) {
      __builtin_prefetch(row_ + offset_, 0, 2);
      offset_ += kLineBytes;
      if (offset_ < ahead_.row_bytes) continue;
      offset_ = 0;
      row_ += ahead_.pitch_bytes;
      --ahead_.rows;
    }
  }

 private:
  Lookahead ahead_;
  const std::byte* row_;
  std::int64_t offset_ = 0;
  std::int64_t lines_a_turn_;
};

struct Prefetcher {
  Prefetcher(const PairProduct& product, std::int64_t turns)
      : operands(product.ahead, turns), results(product.results, turns) {}

  void take_turn() {
    operands.take_turn();
    results.take_turn();
  }

  PacedFetch operands;
  PacedFetch results;
};

/// Tiles 0 to 3, from or to `acc`. Tile 2 is `third` floats after tile 0.
template <class Tiles>
void start_sums(Tiles& tiles, const float* acc, std::int64_t third, bool add) {
  if (add) {
    tiles.template load<0>(acc, kAccStride);
    tiles.template load<1>(acc + kTileRows, kAccStride);
    tiles.template load<2>(acc + third, kAccStride);
    tiles.template load<3>(acc + third + kTileRows, kAccStride);
  } else {
    tiles.template zero<0>();
    tiles.template zero<1>();
    tiles.template zero<2>();
    tiles.template zero<3>();
  }
}

template <class Tiles>
void store_sums(const Tiles& tiles, float* acc, std::int64_t third) {
  tiles.template store<0>(acc, kAccStride);
  tiles.template store<1>(acc + kTileRows, kAccStride);
  tiles.template store<2>(acc + third, kAccStride);
  tiles.template store<3>(acc + third + kTileRows, kAccStride);
}

/// The first `rows`, which are a multiple of two tiles.
template <class Tiles>
void multiply_two_by_two(Tiles& tiles, const PairProduct& product, std::int64_t rows,
                         Prefetcher& prefetcher) {
  const std::int64_t length = product.steps * kTileElements;
  for (std::int64_t panel = 0; panel < kPairPanels; panel += 2) {
    const core::BFloat16* right = product.right + panel * product.panel_stride;
    const core::BFloat16* next_right = right + product.panel_stride;
    for (std::int64_t row = 0; row < rows; row += 2 * kTileRows) {
      const core::BFloat16* left = product.left + left_offset(row, 0, product.steps);
      float* acc = product.acc + row * kPairColumns + panel * kTileRows;
      start_sums(tiles, acc, kTileRows * kPairColumns, product.add);
      for (std::int64_t at = 0; at < length; at += kTileElements) {
        tiles.template load<4, true>(left + at, kLineBytes);
        tiles.template load<6>(right + at, kLineBytes);
        tiles.template multiply<0, 4, 6>();
        tiles.template load<7>(next_right + at, kLineBytes);
        tiles.template multiply<1, 4, 7>();
        prefetcher.take_turn();
        tiles.template load<5, true>(left + length + at, kLineBytes);
        tiles.template multiply<2, 5, 6>();
        tiles.template multiply<3, 5, 7>();
        prefetcher.take_turn();
      }
      store_sums(tiles, acc, kTileRows * kPairColumns);
    }
  }
}

/// The tile of rows from `row` on.
template <class Tiles>
void multiply_one_by_four(Tiles& tiles, const PairProduct& product, std::int64_t row,
                          Prefetcher& prefetcher) {
  const core::BFloat16* left = product.left + left_offset(row, 0, product.steps);
  const std::int64_t stride = product.panel_stride;
  float* acc = product.acc + row * kPairColumns;
  start_sums(tiles, acc, 2 * kTileRows, product.add);
  for (std::int64_t at = 0; at < product.steps * kTileElements; at += kTileElements) {
    const core::BFloat16* right = product.right + at;
    tiles.template load<4>(left + at, kLineBytes);
    tiles.template load<6>(right, kLineBytes);
    tiles.template multiply<0, 4, 6>();
    tiles.template load<7>(right + stride, kLineBytes);
    tiles.template multiply<1, 4, 7>();
    prefetcher.take_turn();
    tiles.template load<6>(right + 2 * stride, kLineBytes);
    tiles.template multiply<2, 4, 6>();
    tiles.template load<7>(right + 3 * stride, kLineBytes);
    tiles.template multiply<3, 4, 7>();
    prefetcher.take_turn();
  }
  store_sums(tiles, acc, 2 * kTileRows);
}

template <class Tiles>
void multiply_one_by_one(Tiles& tiles, const PairProduct& product) {
  tiles.template zero<0>();
  for (std::int64_t at = 0; at < product.steps * kTileElements; at += kTileElements) {
#pragma GCC unroll 16
    for (std::int64_t line = 0; line < kTileElements; line += kTileK)
      __builtin_prefetch(product.right + at + kGemvAhead + line);
    tiles.template load<4>(product.left + at, kLineBytes);
    tiles.template load<6>(product.right + at, kLineBytes);
    tiles.template multiply<0, 4, 6>();
  }
  tiles.template store<0>(product.acc, kAccStride);
}

/// Tiles are configured for each product, since a signal handler that runs between two may use
/// them too.
template <class Tiles>
void multiply_by_tiles(const PairProduct& product) {
  Tiles tiles(std::min(product.rows, kTileRows));
  const std::int64_t paired = core::ceil_div(product.rows, kTileRows) / 2 * 2 * kTileRows;
  if (product.panels == 1) return multiply_one_by_one(tiles, product);
  Prefetcher prefetcher(product, 2 * core::ceil_div(product.rows, kTileRows) * product.steps);
  multiply_two_by_two(tiles, product, paired, prefetcher);
  if (paired < product.rows) multiply_one_by_four(tiles, product, paired, prefetcher);
}

/// kRows rows from `row` on, which lie in one tile, over one run of steps.
template <class Dots, int kRows, int kPanels>
void add_dots(const PairProduct& product, std::int64_t row, core::Range steps,
              Prefetcher& prefetcher) {
  PairLine sums[kRows][kPanels];
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kPanels; ++i) sums[i / kPanels][i % kPanels] = PairLine{};
  for (std::int64_t step = steps.begin; step < steps.end; ++step) {
    const core::BFloat16* left = product.left + left_offset(row, step, product.steps);
    const core::BFloat16* right = product.right + step * kTileElements;
    if (kPanels > 1) prefetcher.take_turn();
#pragma GCC unroll 2
    for (int pair = 0; pair < kTileRows; ++pair, left += 2, right += kTileK) {
      if (kPanels == 1) __builtin_prefetch(right + kGemvAhead);
#pragma GCC unroll 4
      for (int panel = 0; panel < kPanels; ++panel) {
        const auto line = *reinterpret_cast<const PairLine*>(right + panel * product.panel_stride);
#pragma GCC unroll 16
        for (int i = 0; i < kRows; ++i) Dots::add(sums[i][panel], left + i * kTileK, line);
      }
    }
  }
  auto* acc = reinterpret_cast<PairLine*>(product.acc + row * kPairColumns);
  const bool add = product.add || steps.begin > 0;
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kPanels; ++i) {
    const PairLine sum = sums[i / kPanels][i % kPanels];
    PairLine& total = acc[i / kPanels * kPairPanels + i % kPanels];
    total = add ? total + sum : sum;
  }
}

/// A sum starts afresh for each run, as its rounding errors grow with its size. A run of the right
/// matrix stays in L1 while the rows pass by. Fewer sums at a time would only wait for each other,
/// so a tile's spare rows are multiplied too.
template <class Dots>
void multiply_by_dots(const PairProduct& product) {
  constexpr std::int64_t kRun = kPairRunK / kTileK;
  constexpr int kRows = kTileRows / kPairPanels;
  Prefetcher prefetcher(product, core::ceil_div(product.rows, kRows) * product.steps);
  for (std::int64_t first = 0; first == 0 || first < product.steps; first += kRun) {
    const core::Range steps{first, std::min(first + kRun, product.steps)};
    if (product.panels > 1) {
      for (std::int64_t row = 0; row < product.rows; row += kRows)
        add_dots<Dots, kRows, kPairPanels>(product, row, steps, prefetcher);
    } else if (product.rows > kTileRows / 2) {
      add_dots<Dots, kTileRows, 1>(product, 0, steps, prefetcher);
    } else {
      add_dots<Dots, kTileRows / 2, 1>(product, 0, steps, prefetcher);
    }
  }
}

#if defined(__x86_64__)
[[gnu::flatten]] void multiply_by_native_tiles(const PairProduct& product) {
  multiply_by_tiles<NativeTiles>(product);
}

[[gnu::target("avx512f"), gnu::flatten]] void multiply_by_native_dots(const PairProduct& product) {
  multiply_by_dots<NativeDots>(product);
}
#endif

}  // namespace

const PairMultiplier* pair_multiplier() {
  static constexpr PairMultiplier kEmulatedTiles{"emulated AMX", multiply_by_tiles<EmulatedTiles>,
                                                 true};
  static constexpr PairMultiplier kEmulatedDots{"emulated AVX3_BF16",
                                                multiply_by_dots<EmulatedDots>, false};
  const Path tiles = path_of(Extension::amx);
  const Path dots = path_of(Extension::avx512_bf16);
#if defined(__x86_64__)
  static constexpr PairMultiplier kTiles{"AMX", multiply_by_native_tiles, true};
  static constexpr PairMultiplier kDots{"AVX3_BF16", multiply_by_native_dots, false};
  if (tiles == Path::native) return &kTiles;
  if (dots == Path::native) return &kDots;
#endif
  if (tiles == Path::emulated) return &kEmulatedTiles;
  return dots == Path::emulated ? &kEmulatedDots : nullptr;
}

}  // namespace griffin::nn::cpu
