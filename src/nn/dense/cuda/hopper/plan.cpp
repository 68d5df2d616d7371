#include "nn/dense/cuda/hopper/plan.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/partition.h"

namespace griffin::nn::hopper {
namespace {

using core::ceil_div;

/// TMA's coordinates are 32-bit, and tiles overhang the edge.
constexpr std::int64_t kLongestSide = (std::int64_t{1} << 31) - 1024;

/// How long a multiplication takes in a tile, by what it reads for it. Power limits the clock, so
/// reads cost time even where they are hidden.
double slowdown_of(const Tile& tile) {
  const int area = tile.m * tile.n;
  if (area >= 256 * 192) return 0.96;
  if (area >= 128 * 256) return 1;
  if (area >= 128 * 192) return 1.03;
  if (area >= 128 * 128) return 1.08;
  return area >= 64 * 128 ? 1.4 : 2.1;  // These are bound by the latency of a step.
}

/// Clusters of four read about a quarter less from L2 than clusters of two.
constexpr double kSlowdownInLargeClusters = 0.97;

// The parts of an epilogue take as long as a mainloop over this much K.
constexpr double kRoundingK = 70;
constexpr double kWritingK = 200;
constexpr double kActivationK = 250;
constexpr double kExchangeK = 800;

/// A second launch has its ring to fill: two microseconds of one multiprocessor's multiplications.
constexpr double kLaunchCost = 6.5e6;

/// In proportion to the time. A wave takes as long when it is nearly empty as when it is full.
double pass_cost(const Pass& pass, const GemmShape& shape) {
  const Tile& tile = pass.tile;
  const int wave = pass.blocks / (pass.cluster_shape.size() * pass.splits);
  const auto waves = static_cast<double>(ceil_div(pass.order.count(), wave));
  const double activation = shape.epilogue == Epilogue::none ? 0 : kActivationK;
  const double epilogue = (kRoundingK + activation + kWritingK) / weight_count(shape.epilogue);
  // What hides behind the next tile's mainloop shows only in the last wave.
  const double hidden = tile.ping_pong ? epilogue : tile.holds_results() ? kWritingK : 0;
  const double slowdown =
      slowdown_of(tile) *
      (pass.cluster_shape.size() == kLargestCluster ? kSlowdownInLargeClusters : 1);
  const double products = static_cast<double>(shape.k) / pass.splits * slowdown;
  const double exchange = pass.splits > 1 ? kExchangeK : 0;
  const double steps = waves * (products + exchange + epilogue - hidden) + hidden;
  return tile.m * tile.n * steps;
}

/// In a 4 x 1 cluster each block loads its own input, but the hardware merges that with its
/// neighbours' reads. With a small M, 2 x 2 is better, which multicasts the input too.
ClusterShape cluster_shape_of(const GemmShape& shape, int cluster) {
  return cluster == kLargestCluster && streams_weights(shape) ? ClusterShape{2, 2}
                                                              : ClusterShape{cluster, 1};
}

Pass make_pass(const GemmShape& shape, const Tile& tile, int cluster, int processors) {
  const ClusterShape cluster_shape = cluster_shape_of(shape, cluster);
  const int height = cluster_shape.m * tile.m;
  const int width = cluster_shape.n * columns_of(tile, shape.epilogue);
  const auto rows = static_cast<int>(ceil_div(shape.m, height));
  const auto columns = static_cast<int>(ceil_div(shape.n, width));
  ClusterOrder order{rows, columns, std::min(rows, kBandHeight / height)};
  int wave = std::min(order.count(), processors / cluster);
  // The last few run as clusters of two, so use the fewest that need no extra wave.
  if (cluster == kLargestCluster) {
    wave = static_cast<int>(ceil_div(order.count(), ceil_div(order.count(), wave)));
  }
  if (streams_input(shape)) order.band_rows = std::clamp(wave / columns, 1, order.band_rows);
  return {.tile = tile, .cluster_shape = cluster_shape, .blocks = wave * cluster, .order = order};
}

/// Clusters are spread over the GPCs. Single blocks land side by side, and for one wave they wait
/// for streamed weights together, so that the hardware merges their reads.
bool gains_from_small_clusters(const GemmShape& shape, const Tile& tile, int processors) {
  if (shape.m <= tile.m || processors == 1) return false;
  return !streams_weights(shape) ||
         make_pass(shape, tile, 1, processors).order.count() > processors;
}

bool gains_from_large_clusters(const GemmShape& shape, const Tile& tile, int processors) {
  if (processors < kLargestCluster || !repays_large_clusters(shape)) return false;
  // Sharing an input tile that lies wholly beyond the last row costs a quarter of the speed.
  if (cluster_shape_of(shape, kLargestCluster).n > 1) return ceil_div(shape.m, tile.m) % 2 == 0;
  // A 4 x 1 cluster shares only the weights, which are the smaller part of what a tall tile reads.
  return tile.m <= tile.n;
}

/// Those that move less data, and so draw less power, come first. They win a tie.
template <class Choice>
std::vector<Choice> alternatives(Choice (*make)(const GemmShape&, const Tile&, int, int),
                                 const GemmShape& shape, int largest_cluster, int processors) {
  std::vector<Choice> all;
  for (const Tile& tile : kTiles) {
    if (!tile.serves(shape.epilogue)) continue;
    for (int cluster = largest_cluster; cluster >= 1; cluster /= 2) {
      if (cluster == kLargestCluster && !gains_from_large_clusters(shape, tile, processors))
        continue;
      if (cluster == 2 && !gains_from_small_clusters(shape, tile, processors)) continue;
      all.push_back(make(shape, tile, cluster, processors));
    }
  }
  return all;
}

template <class Choice>
Choice cheapest(const std::vector<Choice>& all, const GemmShape& shape) {
  return std::ranges::min(all, {}, [&](const Choice& choice) { return cost_of({choice}, shape); });
}

}  // namespace

double cost_of(const Plan& plan, const GemmShape& shape) {
  const double first = pass_cost(static_cast<const Pass&>(plan), shape);
  return plan.rest ? first + kLaunchCost + pass_cost(*plan.rest, shape) : first;
}

bool can_address(const GemmShape& shape) {
  return std::max({shape.m, shape.n, shape.k}) <= kLongestSide;
}

bool can_serve(const GemmShape& shape) {
  constexpr std::int64_t kVector = kVectorBytes / 2;
  return core::kHalfTypes.contains(shape.dtype) && shape.k % kVector == 0 &&
         shape.n % kVector == 0 && can_address(shape);
}

Plan make_plan(const GemmShape& shape, const Tile& tile, int cluster, int processors) {
  const Plan whole{make_pass(shape, tile, cluster, processors)};
  const int wave = processors / cluster;
  const int kept = whole.order.count() / wave * wave / whole.order.rows;
  if (kept == 0 || kept == whole.order.columns) return whole;

  GemmShape first = shape;
  first.n = std::int64_t{kept} * whole.cluster_shape.n * columns_of(tile, shape.epilogue);
  GemmShape rest = shape;
  rest.n -= first.n;
  // Its blocks start as multiprocessors come free, which is seldom four at a time.
  const Pass last = cheapest(alternatives(make_pass, rest, 2, processors), rest);
  const Plan split{make_pass(first, tile, cluster, processors), last};
  return cost_of(split, shape) < cost_of(whole, shape) ? split : whole;
}

std::optional<Plan> make_split_plan(const GemmShape& shape, const Tile& tile, int splits,
                                    int processors) {
  if (!tile.may_split() || splits > kMostSplits || splits > ceil_div(shape.k, kTileK))
    return std::nullopt;
  // A cluster lies within one GPC of about 16 SMs, so the larger leave some over.
  const int room = splits == 2 ? processors : processors * 7 / 8;
  Plan plan{make_pass(shape, tile, 1, processors)};
  if (plan.order.count() > room / splits) return std::nullopt;
  plan.splits = splits;
  plan.blocks *= splits;
  return plan;
}

std::vector<Plan> persistent_candidates(const GemmShape& shape, int processors) {
  std::vector<Plan> plans = alternatives(make_plan, shape, kLargestCluster, processors);
  for (const Tile& tile : kTiles) {
    for (int splits = 2; splits <= kMostSplits; ++splits) {
      if (const auto plan = make_split_plan(shape, tile, splits, processors))
        plans.push_back(*plan);
    }
  }
  return plans;
}

}  // namespace griffin::nn::hopper
