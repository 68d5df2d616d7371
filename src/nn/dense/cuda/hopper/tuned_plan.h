/// Plans as tuned values, and back.
#pragma once

#include <algorithm>
#include <optional>

#include "core/tuning/case.h"
#include "nn/dense/cuda/hopper/plan.h"

namespace griffin::nn::hopper {

inline tuning::Values values_of(const Plan& plan) {
  return {.tile_rows = plan.tile.rows,
          .tile_width = plan.tile.width,
          .cluster = plan.stack.size(),
          .splits = plan.splits,
          .stages = plan.stages};
}

inline bool is_steered_by(const tuning::Values& tuned) {
  return tuned.tile_rows != 0 || tuned.tile_width != 0 || tuned.cluster != 0 || tuned.splits != 0 ||
         tuned.stages != 0;
}

/// Nothing if no kernel can run them.
inline std::optional<Plan> tuned_plan(const GemmShape& shape, const tuning::Values& tuned,
                                      int processors) {
  const auto* const tile = std::ranges::find_if(kTiles, [&](const Tile& built) {
    return built.rows == tuned.tile_rows && built.width == tuned.tile_width &&
           built.serves(shape.epilogue);
  });
  if (tile == kTiles.end() || tuned.stages > tile->stages) return std::nullopt;
  const int cluster = tuning::value_or(tuned.cluster, 1);
  if (kQuad % cluster != 0 || cluster > processors) return std::nullopt;
  if (tuned.splits > 1 && cluster > 1) return std::nullopt;
  std::optional<Plan> plan = tuned.splits > 1
                                 ? make_split_plan(shape, *tile, tuned.splits, processors)
                                 : make_plan(shape, *tile, cluster, processors);
  if (plan) plan->stages = tuning::value_or(tuned.stages, plan->stages);
  return plan;
}

}  // namespace griffin::nn::hopper
