#include "nn/dense/cpu/pair_plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "nn/common/cpu/pair_layout.h"
#include "nn/dense/cpu/blocking.h"

namespace griffin::nn::cpu {
namespace {

/// Whole tiles, in twos, for one term or for three.
constexpr std::int64_t kBandGranule = 2 * kTileRows * kFloatTerms;

#define kMostLeftRows (xk[4] * kBandGranule)
#define kLeastLeftRows (xk[5] * kBandGranule)
#define kMostLeftElements (xk[6] * 192 * kPairRunK)
#define kMostGroupFloats (xk[7] * std::int64_t{192} * 64)

/// An unpacked block of this K shares L2 with the band.
constexpr std::int64_t kMostUnpackedK = 16 * kPairRunK;

std::int64_t band_count(const GemmShape& shape, std::int64_t terms, int threads) {
  const std::int64_t fitting =
      kMostLeftElements / core::round_up(shape.k + 1, kPairRunK) / kBandGranule * kBandGranule;
  const std::int64_t most_tokens = std::clamp(fitting, kLeastLeftRows, kMostLeftRows) / terms;
  // A thread reads the least if it has about as many tokens as columns.
  const auto square = static_cast<std::int64_t>(
      std::sqrt(static_cast<double>(shape.m) * threads * xk[8] / 4 /
                static_cast<double>(shape.n * weight_count(shape.epilogue))));
  const std::int64_t needed = core::ceil_div(shape.m, most_tokens);
  std::int64_t bands = std::max(needed, std::min<std::int64_t>(square, threads));
  // So that no thread needs parts of two bands.
  while (bands < threads && threads % bands != 0 && bands > needed) --bands;
  return std::min(bands, core::ceil_div(shape.m, kTileRows));
}

}  // namespace

PairPlan plan_pairs(const GemmShape& shape, std::int64_t terms, bool is_packed, int threads) {
  const std::int64_t blocks = core::ceil_div(shape.n, kBlockColumns);
  PairPlan plan{.bands = band_count(shape, terms, threads), .groups = blocks};
  const std::int64_t rows =
      core::round_up(core::share_of(shape.m, plan.bands, 0, kTileRows).size() * terms, kTileRows);
  std::int64_t most_k = kMostLeftElements / rows / kPairRunK * kPairRunK;
  if (!is_packed) most_k = std::min(most_k, kMostUnpackedK);
  if (shape.k <= most_k) return plan;

  plan.passes = core::ceil_div(shape.k, most_k);
  // Each group lays out the band again, so there are as few as share out evenly.
  const std::int64_t most_blocks =
      kMostGroupFloats / (rows * kBlockColumns * weight_count(shape.epilogue));
  const std::int64_t even = threads / std::gcd<std::int64_t>(threads, plan.bands);
  plan.groups = std::min(blocks, core::round_up(core::ceil_div(blocks, most_blocks), even));
  return plan;
}

PairScratch::PairScratch(const GemmShape& shape) {
  constexpr std::int64_t kElementBytes = sizeof(core::BFloat16);
  const std::int64_t rows = core::round_up(
      std::min(std::min(shape.m, kMostLeftRows) * kFloatTerms, kMostLeftRows), kTileRows);
  const std::int64_t k = core::round_up(shape.k, kTileK);
  const bool may_take_passes =
      shape.k > kMostUnpackedK || rows * core::round_up(k, kPairRunK) > kMostLeftElements;
  const std::int64_t columns =
      may_take_passes ? core::round_up(shape.n, kBlockColumns) : kBlockColumns;
  left = std::min(rows * k, kMostLeftElements) * kElementBytes;
  right = kBlockColumns * std::min(k, kMostUnpackedK) * kElementBytes;
  acc = std::min(rows * columns * weight_count(shape.epilogue), kMostGroupFloats) *
        element_size(DType::float32);
}

}  // namespace griffin::nn::cpu
