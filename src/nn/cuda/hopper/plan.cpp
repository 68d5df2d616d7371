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

/// How much longer a multiplication takes in a tile that reads more for it.
double slowdown_of(const Tile& tile) {
  const int area = tile.rows * tile.width;
  if (area >= 128 * 256) return 1;
  return area >= 128 * 192 ? 1.02 : 1.08;
}

// The parts of an epilogue take as long as the products of this much depth.
constexpr double kRoundingDepth = 70;
constexpr double kWritingDepth = 200;
constexpr double kActivationDepth = 250;

/// In proportion to the time. A wave takes as long when it is nearly empty as when it is full.
double cost_of(const Plan& plan, const GemmShape& shape) {
  const Tile& tile = plan.tile;
  const auto waves = static_cast<double>(ceil_div(plan.order.count(), plan.blocks / plan.cluster));
  const double activation = shape.epilogue == Epilogue::none ? 0 : kActivationDepth;
  const double epilogue = kRoundingDepth + activation + kWritingDepth;
  // What hides behind the next tile's products shows only in the last wave.
  const double hidden = tile.in_turns ? epilogue : tile.holds_results() ? kWritingDepth : 0;
  const double depth =
      waves * (static_cast<double>(shape.depth) * slowdown_of(tile) + epilogue - hidden) + hidden;
  return tile.rows * tile.width * depth;
}

}  // namespace

bool can_serve(const GemmShape& shape) {
  constexpr std::int64_t kVector = kVectorBytes / 2;
  return element_size(shape.dtype) == 2 && shape.depth % kVector == 0 &&
         shape.columns % kVector == 0 &&
         std::max({shape.rows, shape.columns, shape.depth}) <= kLongestSide;
}

Plan make_plan(const GemmShape& shape, const Tile& tile, int cluster, int processors) {
  const int stack_rows = tile.rows * cluster;
  const auto rows = static_cast<int>(ceil_div(shape.rows, stack_rows));
  const auto columns =
      static_cast<int>(ceil_div(shape.columns, tile.width / weight_count(shape.epilogue)));
  const StackOrder order{rows, columns, std::min(rows, kBandHeight / stack_rows)};
  return {.tile = tile,
          .cluster = cluster,
          .blocks = std::min(order.count(), processors / cluster) * cluster,
          .order = order};
}

Plan choose_plan(const GemmShape& shape, int processors) {
  // A tie goes to the earlier plan, which moves less data and so draws less power.
  Plan best;
  for (const Tile& tile : kTiles) {
    if (!tile.serves(shape.epilogue)) continue;
    for (int cluster = shape.rows > tile.rows && processors > 1 ? 2 : 1; cluster >= 1; --cluster) {
      const Plan plan = make_plan(shape, tile, cluster, processors);
      if (best.blocks == 0 || cost_of(plan, shape) < cost_of(best, shape)) best = plan;
    }
  }
  return best;
}

}  // namespace griffin::nn::hopper
