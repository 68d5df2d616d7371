/// Plans as tuned values, and back.
#pragma once

#include <algorithm>
#include <optional>

#include "core/tuning/values.h"
#include "nn/dense/cuda/hopper/plan.h"

namespace griffin::nn::knob {

inline constexpr tuning::Knob kTileRows{"tile_rows", 8, 512};
inline constexpr tuning::Knob kTileWidth{"tile_width", 8, 512};
inline constexpr tuning::Knob kCluster{"cluster", 1, hopper::kLargestCluster};
inline constexpr tuning::Knob kSplits{"splits", 1, hopper::kMostSplits};
inline constexpr tuning::Knob kStages{"stages", 2, 16};

}  // namespace griffin::nn::knob

namespace griffin::nn::hopper {

inline tuning::Values values_of(const Plan& plan) {
  return {{knob::kTileRows, plan.tile.m},
          {knob::kTileWidth, plan.tile.n},
          {knob::kCluster, plan.cluster_shape.size()},
          {knob::kSplits, plan.splits},
          {knob::kStages, plan.stages}};
}

inline bool is_steered_by(const tuning::Values& tuned) {
  return tuned[knob::kTileRows] != 0 || tuned[knob::kTileWidth] != 0 ||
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

}  // namespace griffin::nn::hopper
