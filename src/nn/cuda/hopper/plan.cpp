#include "nn/cuda/hopper/plan.h"

#include <algorithm>

#include "core/partition.h"

namespace griffin::nn::hopper {
namespace {

using core::ceil_div;

/// The copy engine's coordinates are 32-bit, and tiles overhang the edge.
constexpr std::int64_t kLongestSide = (std::int64_t{1} << 31) - 1024;

/// About the side of the square that a wave of wide tiles covers. No shape reads less.
constexpr int kBandHeight = 2048;

/// Narrow tiles read more for each multiplication, and take about this much longer over it.
constexpr double kNarrowSlowdown = 1.08;

/// In proportion to the time. A wave takes as long when it is nearly empty as when it is full.
double cost_of(const Plan& plan) {
  const std::int64_t waves = ceil_div(plan.order.count(), plan.blocks / plan.cluster);
  return static_cast<double>(waves * plan.tile_width) *
         (plan.tile_width == kNarrowTile ? kNarrowSlowdown : 1);
}

}  // namespace

bool can_serve(const GemmShape& shape) {
  constexpr std::int64_t kVector = kVectorBytes / 2;
  return element_size(shape.dtype) == 2 && shape.depth % kVector == 0 &&
         shape.columns % kVector == 0 &&
         std::max({shape.rows, shape.columns, shape.depth}) <= kLongestSide;
}

Plan make_plan(const GemmShape& shape, int tile_width, int cluster, int processors) {
  const int stack_rows = kTileRows * cluster;
  const auto rows = static_cast<int>(ceil_div(shape.rows, stack_rows));
  const auto columns =
      static_cast<int>(ceil_div(shape.columns, tile_width / weight_count(shape.epilogue)));
  const StackOrder order{rows, columns, std::min(rows, kBandHeight / stack_rows)};
  return {.tile_width = tile_width,
          .cluster = cluster,
          .blocks = std::min(order.count(), processors / cluster) * cluster,
          .order = order};
}

Plan choose_plan(const GemmShape& shape, int processors) {
  const int largest_cluster = shape.rows > kTileRows && processors > 1 ? 2 : 1;
  // A tie goes to the earlier plan, which moves less data and so draws less power.
  Plan best = make_plan(shape, kWideTile, largest_cluster, processors);
  for (const int tile_width : {kWideTile, kNarrowTile}) {
    for (int cluster = largest_cluster; cluster >= 1; --cluster) {
      const Plan plan = make_plan(shape, tile_width, cluster, processors);
      if (cost_of(plan) < cost_of(best)) best = plan;
    }
  }
  return best;
}

}  // namespace griffin::nn::hopper
