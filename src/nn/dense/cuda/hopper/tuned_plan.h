/// Plans as tuned values, and back.
#pragma once

#include <algorithm>
#include <optional>

#include "core/tuning/values.h"
#include "nn/dense/cuda/hopper/cost.h"

namespace griffin::nn::knob {

inline constexpr tuning::Knob kTileRows{"tile_rows", 8, 512};
inline constexpr tuning::Knob kTileWidth{"tile_width", 8, 512};
inline constexpr tuning::Knob kCluster{"cluster", 1, hopper::kLargestCluster};
inline constexpr tuning::Knob kSplits{"splits", 1, hopper::kLargestFittedCluster};
inline constexpr tuning::Knob kStages{"stages", 2, 16};
/// 1 selects the fitted GEMM, and 2 the same with swap-AB.
inline constexpr tuning::Knob kFitted{"fitted", 1, 2};
/// What the fitted GEMM's `cluster` shares: 1 the input, and 2 the weights.
inline constexpr tuning::Knob kMulticast{"multicast", 1, 2};

}  // namespace griffin::nn::knob

namespace griffin::nn::hopper {

inline tuning::Values values_of(const Plan& plan) {
  return {{knob::kTileRows, plan.tile.m},
          {knob::kTileWidth, plan.tile.n},
          {knob::kCluster, plan.cluster_shape.size()},
          {knob::kSplits, plan.splits},
          {knob::kStages, plan.stages}};
}

inline tuning::Values values_of(const FittedPlan& plan) {
  return {{knob::kFitted, plan.swapped ? 2 : 1},
          {knob::kTileRows, plan.tokens},
          {knob::kTileWidth, plan.weight_rows},
          {knob::kCluster, plan.sharers},
          {knob::kMulticast, plan.multicast == Multicast::weights ? 2 : 1},
          {knob::kSplits, plan.splits}};
}

inline tuning::Values values_of(const GemvPlan& /*plan*/) { return {}; }

inline tuning::Values values_of(const Choice& choice) {
  return std::visit([](const auto& plan) { return values_of(plan); }, choice);
}

inline bool is_steered_by(const tuning::Values& tuned) {
  return tuned[knob::kFitted] != 0 || tuned[knob::kTileRows] != 0 || tuned[knob::kTileWidth] != 0 ||
         tuned[knob::kCluster] != 0 || tuned[knob::kSplits] != 0 || tuned[knob::kStages] != 0;
}

/// Nothing if no kernel can run them.
inline std::optional<Plan> tuned_plan(const GemmShape& shape, const tuning::Values& tuned,
                                      int processors) {
  const auto* const tile = std::ranges::find_if(kTiles, [&](const Tile& built) {
    return built.m == tuned[knob::kTileRows] && built.n == tuned[knob::kTileWidth] &&
           built.serves(shape.epilogue);
  });
  if (tile == kTiles.end() || tuned[knob::kStages] > tile->stages) return std::nullopt;
  const int cluster = tuned.value_or(knob::kCluster, 1);
  if (kLargestCluster % cluster != 0 || cluster > processors) return std::nullopt;
  if (tuned[knob::kSplits] > 1 && cluster > 1) return std::nullopt;
  std::optional<Plan> plan = tuned[knob::kSplits] > 1
                                 ? make_split_plan(shape, *tile, tuned[knob::kSplits], processors)
                                 : make_plan(shape, *tile, cluster, processors);
  if (plan) plan->stages = tuned.value_or(knob::kStages, plan->stages);
  return plan;
}

/// Likewise, for either kernel.
inline std::optional<Choice> tuned_choice(const GemmShape& shape, WeightLayout layout,
                                          const tuning::Values& tuned, int processors) {
  if (tuned[knob::kFitted] == 0) return tuned_plan(shape, tuned, processors);
  const FittedPlan plan{
      .swapped = tuned[knob::kFitted] == 2,
      .tokens = tuned[knob::kTileRows],
      .weight_rows = tuned[knob::kTileWidth],
      .sharers = tuned.value_or(knob::kCluster, 1),
      .multicast = tuned[knob::kMulticast] == 2 ? Multicast::weights : Multicast::input,
      .splits = tuned.value_or(knob::kSplits, 1)};
  if (layout != WeightLayout::out_in || !is_valid(plan, shape)) return std::nullopt;
  return plan;
}

}  // namespace griffin::nn::hopper
