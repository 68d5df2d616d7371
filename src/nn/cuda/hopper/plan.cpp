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

/// A multiprocessor's rates a cycle: multiply-adds, and elements from L2 while all others read too.
constexpr double kMultiplyAdds = 2048;
constexpr double kElementsRead = 18;

/// Cycles for each unit of depth: the tensor cores' or L2's, whichever is slower, over all waves.
double cost_of(const Plan& plan) {
  const double multiplying = kTileRows * plan.tile_width / kMultiplyAdds;
  const double reading = (kTileRows + 1.0 * plan.tile_width / plan.cluster) / kElementsRead;
  const std::int64_t waves = ceil_div(plan.order.count(), plan.blocks / plan.cluster);
  return static_cast<double>(waves) * std::max(multiplying, reading);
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
