#include "nn/dense/cuda/quantized/plan.h"

#include <algorithm>
#include <limits>

namespace griffin::nn::tiled {
namespace {

using core::ceil_div;

/// In cycles of an SM.
double cycles_of(const GemmPlan& plan, const GemmShape& shape, const Layout& layout,
                 const hopper::Capacity& capacity) {
  const std::int64_t tiles = ceil_div(shape.m, plan.width) * feature_tiles(layout, shape.epilogue);
  const std::int64_t waves = ceil_div(tiles, capacity.clusters[plan.splits]);
  const std::int64_t steps = ceil_div(layout.k_tiles / step_tiles(plan.is_fp8), plan.splits);
  const double step = 200 + 3.4 * plan.width;
  const double end = 1000 + 10.0 * plan.width + (plan.splits > 1 ? 3000 : 0);
  return static_cast<double>(waves) * (static_cast<double>(steps) * step + end);
}

}  // namespace

GemvPlan plan_gemv(const GemmShape& shape, const Layout& layout, int processors,
                   std::int64_t shared_bytes, int warps) {
  const int matrices = weight_count(shape.epilogue);
  const int strip_bytes = tile_bytes(layout.codes) + layout.record_bytes;
  // One copy by a warp brings the records, and a ring has at least two stages.
  const auto most_strips =
      std::min<std::int64_t>({kWarpStrips, 32 * kChunkBytes / layout.record_bytes,
                              shared_bytes / (std::int64_t{2} * warps * strip_bytes)});
  const std::int64_t waves = ceil_div(layout.strips, most_strips * warps / matrices * processors);
  GemvPlan plan{};
  plan.share = static_cast<int>(ceil_div(layout.strips, waves * processors));
  plan.blocks = static_cast<int>(ceil_div(layout.strips, plan.share));
  plan.team_strips = static_cast<int>(ceil_div(plan.share, ceil_div(plan.share, most_strips)));
  plan.teams = static_cast<int>(ceil_div(plan.share, plan.team_strips));
  plan.splits =
      static_cast<int>(std::min<std::int64_t>(warps / matrices / plan.teams, layout.k_tiles));
  plan.stage_bytes = plan.team_strips * strip_bytes;
  plan.stages = static_cast<int>(
      std::min<std::int64_t>({kMostGemvStages, ceil_div(layout.k_tiles, plan.splits),
                              shared_bytes / (matrices * plan.teams * plan.splits) /
                                  plan.stage_bytes}));
  plan.warp_bytes = std::max(plan.stages * plan.stage_bytes,
                             static_cast<int>(shape.m) * sums_pitch(plan.team_strips) * 4);
  return plan;
}

GemmPlan make_gemm_plan(const GemmShape& shape, const Layout& layout, GemmPlan plan,
                        const hopper::Capacity& capacity) {
  const std::int64_t units =
      ceil_div(shape.m, plan.width) * ceil_div(feature_tiles(layout, shape.epilogue), plan.sharers);
  const std::int64_t resident = std::min<std::int64_t>(units, capacity.clusters[plan.sharers]);
  plan.blocks = static_cast<int>(plan.splits > 1 ? units * plan.splits : resident * plan.sharers);
  return plan;
}

GemmPlan plan_gemm(const GemmShape& shape, const Layout& layout, bool is_fp8,
                   const hopper::Capacity& capacity) {
  const std::int64_t most_splits =
      std::min<std::int64_t>(hopper::kLargestFittedCluster, layout.k_tiles / step_tiles(is_fp8));
  GemmPlan best{};
  double least = std::numeric_limits<double>::infinity();
  for (int width = narrowest_tile(is_fp8); width <= kWidestTile; width *= 2) {
    for (int splits = 1; splits <= most_splits; ++splits) {
      if (capacity.clusters[splits] == 0) continue;
      const GemmPlan plan{width, splits, 1, 0, is_fp8};
      const double cycles = cycles_of(plan, shape, layout, capacity);
      if (cycles >= least) continue;
      best = plan;
      least = cycles;
    }
  }
  if (best.splits == 1 && best.width >= 128 && feature_tiles(layout, shape.epilogue) % 2 == 0 &&
      capacity.clusters[2] > 0) {
    best.sharers = 2;
  }
  return make_gemm_plan(shape, layout, best, capacity);
}

}  // namespace griffin::nn::tiled
