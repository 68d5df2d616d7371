#include "nn/dense/cpu/pair_plan.h"

#include <algorithm>
#include <numeric>

#include "nn/common/cpu/pair_layout.h"

namespace griffin::nn::cpu {
namespace {

/// A band's tiles take up to 864 KiB of L2, which leaves room for two blocks of weights. Its rows
/// are whole tiles, in twos, for one term or for three.
constexpr std::int64_t kMostLeftRows = 384;
constexpr std::int64_t kMostLeftElements = kMostLeftRows * 6 * kPairRunK;

/// The accumulators that wait between passes.
constexpr std::int64_t kMostGroupFloats = kMostLeftRows * 8 * kBlockColumns;

/// An unpacked block of this K shares L2 with the band.
constexpr std::int64_t kMostUnpackedK = 16 * kPairRunK;

PairPlan plan_with_bands(const GemmShape& shape, std::int64_t terms, bool is_packed, int threads,
                         std::int64_t bands) {
  const std::int64_t rows =
      core::round_up(core::share_of(shape.m, bands, 0, kTileRows).size() * terms, kTileRows);
  std::int64_t most_k = kMostLeftElements / rows / kPairRunK * kPairRunK;
  if (!is_packed) most_k = std::min(most_k, kMostUnpackedK);
  if (shape.k <= most_k) {
    const bool is_gemv = is_packed && shape.m * terms <= kTileRows;
    const std::int64_t width = is_gemv ? kPanelColumns : kBlockColumns;
    return {.bands = bands, .groups = core::ceil_div(shape.n, width), .block_columns = width};
  }
  // Each group lays out the band again, so there are as few as share out evenly.
  const std::int64_t blocks = core::ceil_div(shape.n, kBlockColumns);
  const std::int64_t most_blocks =
      kMostGroupFloats / (rows * kBlockColumns * weight_count(shape.epilogue));
  const std::int64_t even = threads / std::gcd<std::int64_t>(threads, bands);
  return {.bands = bands,
          .groups = std::min(blocks, core::round_up(core::ceil_div(blocks, most_blocks), even)),
          .passes = core::ceil_div(shape.k, most_k)};
}

/// AMX multiplies several times faster than a core can read from beyond L2. So the cost is the
/// bytes that the busiest thread reads, for each k.
double traffic_of(const PairPlan& plan, const GemmShape& shape, std::int64_t terms, int threads) {
  const std::int64_t tasks = core::ceil_div(plan.bands * plan.groups, threads);
  const std::int64_t tokens = core::share_of(shape.m, plan.bands, 0, kTileRows).size();
  const std::int64_t columns = weight_count(shape.epilogue) *
                               core::share_of(shape.n, plan.groups, 0, plan.block_columns).size();
  const bool straddles = threads % plan.bands != 0 && plan.bands % threads != 0;
  const std::int64_t layouts =
      plan.passes > 1 ? tasks : core::ceil_div(tasks, plan.groups) + (straddles ? 1 : 0);
  // Laying out is not overlapped with the products, and so counts double.
  const auto input = static_cast<double>(layouts * tokens * (terms == 1 ? 4 : 8));
  // A tile product takes as long as reading 64 bytes.
  const auto products = static_cast<double>(tokens * terms) / 128;
  return input + static_cast<double>(tasks * columns) * (2 + products);
}

}  // namespace

PairPlan plan_pairs(const GemmShape& shape, std::int64_t terms, bool is_packed, int threads) {
  const std::int64_t least = core::ceil_div(shape.m, kMostLeftRows / terms);
  const std::int64_t most = std::min(least + threads, core::ceil_div(shape.m, kTileRows));
  PairPlan best = plan_with_bands(shape, terms, is_packed, threads, least);
  for (std::int64_t bands = least + 1; bands <= most; ++bands) {
    const PairPlan plan = plan_with_bands(shape, terms, is_packed, threads, bands);
    if (traffic_of(plan, shape, terms, threads) < traffic_of(best, shape, terms, threads))
      best = plan;
  }
  return best;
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
