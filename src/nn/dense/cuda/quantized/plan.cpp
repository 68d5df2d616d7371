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
  const int clusters = capacity.clusters[plan.splits];
  const std::int64_t waves = ceil_div(tiles, std::int64_t{clusters} * blocks_per_sm(plan.width));
  const std::int64_t steps = ceil_div(layout.k_tiles / step_tiles(plan.is_fp8), plan.splits);
  const bool shares_sm = blocks_per_sm(plan.width) > 1 && tiles > clusters;
  const double step = shares_sm ? 650 + 5.0 * plan.width : std::max(500.0, 300 + 3.0 * plan.width);
  const double end = 1000 + 20.0 * plan.width + (plan.splits > 1 ? 4000 + 30.0 * plan.width : 0);
  return static_cast<double>(waves) * (static_cast<double>(steps) * step + end);
}

}  // namespace

bool suits_matvec(const GemmShape& shape, const Layout& layout, int head_dim) {
  // The input lies in shared memory, and eight lanes copy a record.
  return shape.m == 1 && shape.k <= 32 << 10 && layout.slice_shift > 0 &&
         layout.record_bytes <= 8 * kChunkBytes && head_dim % (2 * kStripRows) == 0;
}

MatvecPlan plan_matvec(const GemmShape& shape, const Layout& layout, int head_dim, int processors,
                       std::int64_t shared_bytes) {
  MatvecPlan plan{};
  const auto k_tiles = static_cast<int>(layout.k_tiles);
  const int input_bytes = k_tiles * (2 * kTileColumns + 2 * static_cast<int>(sizeof(float)));
  const auto ring_bytes = static_cast<int>(shared_bytes - input_bytes);
  plan.stream_bytes = tile_bytes(layout.codes) + layout.record_bytes;
  const int warps = std::min(kMostMatvecWarps, ring_bytes / (2 * kWarpStreams * plan.stream_bytes));

  const bool is_gated = shape.epilogue == Epilogue::swiglu;
  const std::int64_t pairs = ceil_div(layout.strips, is_gated ? 1 : 2);
  // A warp finishes one pair.
  const std::int64_t waves = ceil_div(pairs, std::int64_t{warps} * processors);
  plan.pairs = static_cast<int>(ceil_div(pairs, waves * processors));
  plan.blocks = static_cast<int>(ceil_div(pairs, plan.pairs));
  plan.span = is_gated ? 0 : std::max(head_dim / (2 * kStripRows), 1);
  plan.steps = static_cast<int>(ceil_div(k_tiles, warps * kWarpStreams / (2 * plan.pairs)));
  plan.splits = std::max(static_cast<int>(ceil_div(k_tiles, plan.steps)), 2);
  plan.warps = static_cast<int>(ceil_div(2 * plan.pairs * plan.splits, kWarpStreams));
  plan.stage_bytes = plan.warps * kWarpStreams * plan.stream_bytes;
  plan.stages =
      std::clamp(std::min(plan.steps, ring_bytes / plan.stage_bytes), 2, kMostMatvecStages);
  plan.shared_bytes = plan.stages * plan.stage_bytes + input_bytes;
  return plan;
}

GemvPlan plan_gemv(const GemmShape& shape, const Layout& layout, int processors,
                   std::int64_t shared_bytes) {
  const int matrices = weight_count(shape.epilogue);
  const int strip_bytes = tile_bytes(layout.codes) + layout.record_bytes;
  // One copy by a warp brings the records.
  const bool has_room = kWarpStrips * layout.record_bytes <= 32 * kChunkBytes &&
                        kGemvStages * kGemvWarps * kWarpStrips * strip_bytes <= shared_bytes;
  const std::int64_t most_strips = has_room ? kWarpStrips : 2;
  const std::int64_t waves =
      ceil_div(layout.strips, most_strips * kGemvWarps / matrices * processors);
  GemvPlan plan{};
  plan.share = static_cast<int>(ceil_div(layout.strips, waves * processors));
  plan.blocks = static_cast<int>(ceil_div(layout.strips, plan.share));
  plan.team_strips = static_cast<int>(plan.share <= 2 ? 2 : most_strips);
  plan.teams = static_cast<int>(ceil_div(plan.share, plan.team_strips));
  plan.splits =
      static_cast<int>(std::min<std::int64_t>(kGemvWarps / matrices / plan.teams, layout.k_tiles));
  plan.stage_bytes = plan.team_strips * strip_bytes;
  plan.warp_bytes =
      std::max(kGemvStages * plan.stage_bytes, static_cast<int>(core::round_up(shape.m, kOctet)) *
                                                   sums_pitch(plan.team_strips) * 4);
  return plan;
}

GemmPlan make_gemm_plan(const GemmShape& shape, const Layout& layout, GemmPlan plan,
                        const hopper::Capacity& capacity) {
  if (plan.width <= kWidestNarrowTile) plan.sharers = 1;
  const std::int64_t units =
      ceil_div(shape.m, plan.width) * ceil_div(feature_tiles(layout, shape.epilogue), plan.sharers);
  const std::int64_t resident =
      std::min(units, std::int64_t{capacity.clusters[plan.sharers]} * blocks_per_sm(plan.width));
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
  if (best.splits == 1 && feature_tiles(layout, shape.epilogue) % 2 == 0 &&
      capacity.clusters[2] > 0) {
    best.sharers = 2;
  }
  return make_gemm_plan(shape, layout, best, capacity);
}

}  // namespace griffin::nn::tiled
