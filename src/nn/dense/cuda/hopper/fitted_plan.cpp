#include "nn/dense/cuda/hopper/fitted_plan.h"

#include <limits>

namespace griffin::nn::hopper {
namespace {

using core::ceil_div;
using core::round_up;

constexpr std::array kSplits{1, 2, 3, 4, 6, 8};
constexpr std::array<std::pair<int, Multicast>, 5> kMulticasts{{{1, Multicast::input},
                                                                {2, Multicast::input},
                                                                {2, Multicast::weights},
                                                                {4, Multicast::input},
                                                                {4, Multicast::weights}}};
constexpr int kLongestTile = kMostStrips * kStripRows;

/// Fewer k-tiles do not repay the reduction.
constexpr int kLeastSplitSteps = 2;

int weight_step(const GemmShape& shape) { return kFitStep * weight_count(shape.epilogue); }

std::int64_t token_clusters(const FittedPlan& plan, const GemmShape& shape) {
  return ceil_div(shape.m, std::int64_t{plan.tokens} * plan.sharers_of(Multicast::weights));
}

std::int64_t weight_clusters(const FittedPlan& plan, const GemmShape& shape) {
  return ceil_div(shape.n * weight_count(shape.epilogue),
                  std::int64_t{plan.weight_rows} * plan.sharers_of(Multicast::input));
}

/// Sizes that cut the tokens evenly. On A's side only whole strips are worth having.
std::vector<int> token_tiles(const GemmShape& shape, bool swapped) {
  const std::int64_t fewest = ceil_div(shape.m, kLongestTile);
  std::vector<int> tiles;
  for (int most = kLongestTile; most > 0; most -= swapped ? kFitStep : kStripRows) {
    const std::int64_t count = ceil_div(shape.m, most);
    const auto tokens = static_cast<int>(round_up(ceil_div(shape.m, count), kFitStep));
    if (count > std::max<std::int64_t>(4 * fewest, 8)) break;
    if (tiles.empty() || tokens < tiles.back()) tiles.push_back(tokens);
  }
  return tiles;
}

/// Completes `plan` with the weight rows that take the fewest waves, and with those for one more.
void add_widths(FittedPlan plan, const GemmShape& shape, const Capacity& capacity,
                std::vector<FittedPlan>& plans) {
  const int wave = capacity.clusters[plan.cluster()];
  if (wave == 0) return;
  const int narrow = widest_wgmma(2);
  plan.weight_rows = plan.tokens <= (plan.swapped ? narrow : 2 * kStripRows) ? kLongestTile
                     : plan.swapped                                          ? 2 * kStripRows
                                                                             : narrow;
  const std::int64_t rows = token_clusters(plan, shape);
  const std::int64_t fewest = ceil_div(rows * weight_clusters(plan, shape), wave);
  const std::int64_t width = shape.n * weight_count(shape.epilogue);
  const auto add = [&](std::int64_t weight_rows) {
    plan.weight_rows = static_cast<int>(weight_rows);
    if (is_valid(plan, shape) && (plans.empty() || plans.back() != plan)) plans.push_back(plan);
  };
  for (std::int64_t waves = fewest; waves <= fewest + (plan.splits == 1 ? 1 : 0); ++waves) {
    const std::int64_t columns = waves * wave / rows * plan.sharers_of(Multicast::input);
    const std::int64_t tight = round_up(ceil_div(width, columns), weight_step(shape));
    add(tight);
    // A whole strip takes no longer to multiply, and fewer blocks read the input.
    if (plan.swapped) add(round_up(tight, kStripRows));
  }
}

void add_clusters(bool swapped, int tokens, const GemmShape& shape, const Capacity& capacity,
                  std::vector<FittedPlan>& plans) {
  const std::int64_t most_splits = ceil_div(shape.k, kTileK) / kLeastSplitSteps;
  for (const auto& [sharers, multicast] : kMulticasts) {
    if (multicast == Multicast::weights && ceil_div(shape.m, tokens) % sharers != 0) continue;
    for (const int splits : kSplits) {
      if (sharers * splits > kLargestFittedCluster || (splits > 1 && splits > most_splits)) break;
      add_widths({swapped, tokens, 0, sharers, multicast, splits}, shape, capacity, plans);
    }
  }
}

}  // namespace

bool is_valid(const FittedPlan& plan, const GemmShape& shape) {
  if (plan.tokens <= 0 || plan.tokens % kFitStep != 0) return false;
  if (plan.weight_rows <= 0 || plan.weight_rows % weight_step(shape) != 0) return false;
  if (plan.strips() > kMostStrips || plan.b_rows() > widest_wgmma((plan.strips() + 1) / 2)) {
    return false;
  }
  if (plan.sharers != 1 && plan.sharers != 2 && plan.sharers != 4) return false;
  if (plan.splits < 1 || plan.cluster() > kLargestFittedCluster) return false;
  // A block holds its own partial results, and the other splits' for its share of the tokens.
  const std::int64_t rows =
      plan.partial_rows() + (plan.splits - 1) * ceil_div(plan.tokens, plan.splits);
  if (rows * plan.turns() * plan.partial_pitch() * std::int64_t{sizeof(float)} > kFittedRingBytes)
    return false;
  return token_clusters(plan, shape) * weight_clusters(plan, shape) <=
         std::numeric_limits<int>::max() / kLargestFittedCluster;
}

FittedGrid grid_of(const FittedPlan& plan, const GemmShape& shape) {
  constexpr int kLongestY = 65535;
  const auto tokens = static_cast<int>(token_clusters(plan, shape));
  const auto weights = static_cast<int>(weight_clusters(plan, shape));
  const bool has_fewer_tokens = shape.m <= shape.n * weight_count(shape.epilogue);
  return {tokens, weights, tokens > kLongestY || (has_fewer_tokens && weights <= kLongestY)};
}

std::vector<FittedPlan> fitted_candidates(const GemmShape& shape, const Capacity& capacity) {
  std::vector<FittedPlan> plans;
  for (const bool swapped : {true, false}) {
    for (const int tokens : token_tiles(shape, swapped)) {
      add_clusters(swapped, tokens, shape, capacity, plans);
    }
  }
  return plans;
}

}  // namespace griffin::nn::hopper
