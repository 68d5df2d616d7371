// A product's time is that of its mainloop, plus what nothing hides: the launch, and the start and
// end of each wave. The mainloop has several bounds, and is a little slower than the tightest.
//
// The constants are in nanoseconds. They are a least-squares fit to the times of the candidates on
// drawn shapes, on an H200, with more weight on the faster ones.
#include "nn/dense/cuda/hopper/cost.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <tuple>

#include "core/smooth_maximum.h"
#include "nn/dense/cuda/gemv.h"

namespace griffin::nn::hopper {
namespace {

using core::ceil_div;
using core::smooth_maximum;

/// One kernel's.
struct Costs {
  double launch;
  // The mainloop's bounds.
  double product;     ///< Of 64 x 64 x 64.
  double step;        ///< The least that a k-tile takes.
  double issued_row;  ///< For an SM's TMA to ask for a row of a k-tile.
  double l2_input;    ///< For a KiB from L2, over the whole GPU.
  double l2_weights;
  double memory_share;  ///< Of its peak.
  double rereading;     ///< The share by which memory slows if several blocks read each weight.
  double idle;          ///< Likewise, times the share of SMs that have no block.
  double latency;       ///< Of a load, over which the ring's stages are in flight.
  // For each wave.
  double wave;
  double block;
  double cluster_member;
  double partial_result;  ///< Each that a result is added up from.
  // For a thousand elements of a block's tile.
  double staged;
  double finished;
  double activated;
  double exchanged;
  double written;  ///< For a thousand results of the whole product.
};

constexpr Costs kFittedCosts{.launch = 796,
                             .product = 77.9,
                             .step = 86.6,
                             .issued_row = 1.07,
                             .l2_input = 0.113,
                             .l2_weights = 0.0894,
                             .memory_share = 0.937,
                             .rereading = 0.225,
                             .idle = 0.338,
                             .latency = 854,
                             .wave = 932,
                             .block = 4.95,
                             .cluster_member = 42.9,
                             .partial_result = 56.5,
                             .staged = 21.9,
                             .finished = 32.8,
                             .activated = 49,
                             .exchanged = 135,
                             .written = 0.294};

constexpr Costs kPersistentCosts{.launch = 1670,
                                 .product = 77.6,
                                 .step = 164,
                                 .issued_row = 0.877,
                                 .l2_input = 0.0612,
                                 .l2_weights = 0.107,
                                 .memory_share = 0.882,
                                 .rereading = 0.0265,
                                 .idle = 0.0505,
                                 .latency = 1050,
                                 .wave = 301,
                                 .block = 3.9,
                                 .cluster_member = 4.57,
                                 .partial_result = 40.7,
                                 .staged = 0.381,
                                 .finished = 0.332,
                                 .activated = 0.911,
                                 .exchanged = 32,
                                 .written = 0.177};

/// What the busiest block does, and all of them together.
struct Work {
  double waves = 0;  ///< Those whose start and end are not hidden.
  double steps = 0;  ///< Through all waves.
  double products = 0;
  double stages = 0;
  double blocks = 0;  ///< Of a wave.
  double tiles = 0;   ///< Of all waves, with each split counted.
  double split_steps = 0;
  double input_rows = 0;  ///< That a block loads, for each step.
  double weight_rows = 0;
  bool rereads_weights = false;
  int cluster = 1;
  int splits = 1;
  int partial_results = 1;
  double staged = 0;
  double tile_area = 0;
};

double weight_bytes(const GemmShape& shape) {
  return 2.0 * weight_count(shape.epilogue) * static_cast<double>(shape.n) *
         static_cast<double>(shape.k);
}

double nanoseconds(const Costs& costs, const Work& work, const GemmShape& shape,
                   const Capacity& capacity) {
  const double l2_step = work.input_rows * costs.l2_input + work.weight_rows * costs.l2_weights;
  const double memory = weight_bytes(shape) / (costs.memory_share * capacity.bytes_per_ns);
  const double slowing = (work.rereads_weights ? costs.rereading : 0) +
                         costs.idle * (1 - work.blocks / capacity.processors());
  const double mainloop =
      smooth_maximum({work.products * costs.product, work.steps * costs.step,
                      work.steps * (work.input_rows + work.weight_rows) * costs.issued_row,
                      work.tiles * work.split_steps * l2_step * kRowBytes / 1024,
                      memory * (1 + slowing), work.steps * costs.latency / work.stages});
  const double finishing =
      costs.finished + (shape.epilogue != Epilogue::none ? costs.activated : 0);
  const double exchanged =
      work.splits > 1 ? work.tile_area * work.partial_results / work.splits : 0;
  const double elements = work.staged * costs.staged + work.tile_area / work.splits * finishing +
                          exchanged * costs.exchanged;
  const double wave = costs.wave + work.blocks * costs.block + work.cluster * costs.cluster_member +
                      work.partial_results * costs.partial_result + elements / 1000;
  const double results = static_cast<double>(shape.m) * static_cast<double>(shape.n);
  return costs.launch + mainloop + work.waves * wave + results * costs.written / 1000;
}

double at_most(std::int64_t size, int tile) {
  return static_cast<double>(std::min<std::int64_t>(size, tile));
}

Work work_of(const FittedPlan& plan, const GemmShape& shape, const Capacity& capacity) {
  const int clusters = grid_of(plan, shape).count();
  const int wave = capacity.clusters[plan.cluster()];
  const auto waves = static_cast<double>(ceil_div(clusters, wave));
  const auto steps = static_cast<double>(ceil_div(plan.k_tiles(shape), plan.splits));
  const double tokens = at_most(shape.m, plan.tokens);
  // A narrow wgmma waits for shared memory to deliver A.
  const double width = std::max<double>(plan.b_rows(), 32 + plan.b_rows() / 2.0);
  return {
      .waves = waves,
      .steps = waves * steps,
      .products = waves * steps * plan.strips() * width / 64,
      .stages = static_cast<double>(plan.stages() - plan.turns()),
      .blocks = static_cast<double>(std::min(clusters, wave) * plan.cluster()),
      .tiles = static_cast<double>(clusters) * plan.cluster(),
      .split_steps = steps,
      .input_rows = tokens / plan.sharers_of(Multicast::input),
      .weight_rows = static_cast<double>(plan.weight_rows) / plan.sharers_of(Multicast::weights),
      .rereads_weights = shape.m > std::int64_t{plan.tokens} * plan.sharers_of(Multicast::weights),
      .cluster = plan.cluster(),
      .splits = plan.splits,
      .partial_results = plan.splits * plan.turns(),
      .staged = static_cast<double>(plan.strips() * kStripRows * plan.b_rows() * plan.turns()),
      .tile_area = tokens * plan.weight_rows};
}

/// Its blocks are persistent, so only the last wave's end shows. `cost_of` counts the rest.
Work work_of(const Plan& plan, const GemmShape& shape) {
  const Tile& tile = plan.tile;
  const ClusterShape cluster = plan.cluster_shape;
  const auto steps = static_cast<double>(ceil_div(ceil_div(shape.k, kTileK), plan.splits));
  const auto tiles = static_cast<double>(ceil_div(shape.m, tile.m) * plan.splits) *
                     static_cast<double>(ceil_div(shape.n, columns_of(tile, shape.epilogue)));
  const double tokens = at_most(shape.m, tile.m);
  return {.waves = 1,
          .steps = std::ceil(tiles / plan.blocks) * steps,
          .products = cost_of(plan, shape) / (64 * 64 * 64),
          .stages = static_cast<double>(plan.stages - 1),
          .blocks = static_cast<double>(plan.blocks),
          .tiles = tiles,
          .split_steps = steps,
          .input_rows = tokens / cluster.n,
          .weight_rows = static_cast<double>(tile.n) / cluster.m,
          .rereads_weights = shape.m > std::int64_t{tile.m} * cluster.m,
          .cluster = cluster.size() * plan.splits,
          .splits = plan.splits,
          .partial_results = plan.splits,
          .staged = static_cast<double>(tile.m * tile.n),
          .tile_area = tokens * tile.n};
}

double gemv_nanoseconds(const GemmShape& shape, const Capacity& capacity) {
  constexpr double kLaunch = 1590;
  constexpr double kStrip = 263;
  constexpr double kToken = 26.5;
  constexpr double kStep = 290;
  constexpr double kMemory = 0.75;  // Of the time at its peak. The steps account for the rest.
  constexpr double kRow = 5.19;
  // As gemv_kernel.cu: a block's rows go in strips of 16, and K in steps of 1024.
  const std::int64_t rows =
      core::round_up(ceil_div(shape.n, capacity.processors()), 8) * weight_count(shape.epilogue);
  const auto strips = static_cast<double>(ceil_div(rows, 16));
  const auto steps = static_cast<double>(ceil_div(shape.k, 1024));
  const auto tokens = static_cast<double>(shape.m);
  const double loaded_rows = static_cast<double>(rows) + std::ceil(strips / 2) * tokens;
  return kLaunch + strips * kStrip + tokens * kToken + steps * strips * kStep +
         smooth_maximum(
             {kMemory * weight_bytes(shape) / capacity.bytes_per_ns, steps * loaded_rows * kRow});
}

/// The fit's short bursts don't show what a plan costs in power, which `cost_of` does know.
constexpr double kFrugalPlanFactor = 0.96;

/// A GEMV also loads its weights during the small kernels before it, which the fit did not have.
constexpr double kGemvFactor = 0.9;

std::vector<Candidate> all_candidates(const GemmShape& shape, WeightLayout layout,
                                      const Capacity& capacity) {
  std::vector<Candidate> candidates;
  const std::vector<Plan> plans = persistent_candidates(shape, capacity.processors());
  const auto frugal =
      std::ranges::min_element(plans, {}, [&](const Plan& plan) { return cost_of(plan, shape); });
  for (const Plan& plan : plans) {
    const double time = nanoseconds(kPersistentCosts, work_of(plan, shape), shape, capacity);
    candidates.push_back({plan, &plan == &*frugal ? time * kFrugalPlanFactor : time});
  }
  if (layout == WeightLayout::out_in) {
    if (shape.m <= cuda::kLargestGemvM) {
      candidates.push_back({GemvPlan{}, gemv_nanoseconds(shape, capacity) * kGemvFactor});
    }
    for (const FittedPlan& plan : fitted_candidates(shape, capacity)) {
      candidates.push_back(
          {plan, nanoseconds(kFittedCosts, work_of(plan, shape, capacity), shape, capacity)});
    }
  }
  return candidates;
}

}  // namespace

std::vector<Candidate> rank_candidates(const GemmShape& shape, WeightLayout layout,
                                       const Capacity& capacity) {
  std::vector<Candidate> candidates = all_candidates(shape, layout, capacity);
  std::ranges::stable_sort(candidates, {}, &Candidate::nanoseconds);
  return candidates;
}

Candidate choose_kernel(const GemmShape& shape, WeightLayout layout, const Capacity& capacity) {
  // Ranking takes up to 0.2 ms, which is longer than a small product.
  constexpr std::size_t kRemembered = 4096;
  using Key =
      std::tuple<std::int64_t, std::int64_t, std::int64_t, Epilogue, WeightLayout, Capacity>;
  static std::mutex mutex;
  static auto& chosen = *new std::map<Key, Candidate>;  // A static object may make a call at exit.
  const Key key{shape.m, shape.n, shape.k, shape.epilogue, layout, capacity};
  std::unique_lock lock(mutex);
  if (const auto known = chosen.find(key); known != chosen.end()) return known->second;
  lock.unlock();
  const Candidate best =
      std::ranges::min(all_candidates(shape, layout, capacity), {}, &Candidate::nanoseconds);
  lock.lock();
  if (chosen.size() >= kRemembered) chosen.clear();
  return chosen[key] = best;
}

bool loses_to_cublaslt(const GemmShape& shape, const Candidate& best, const Capacity& capacity) {
  constexpr std::int64_t kMostWinningRows = 128;
  // From here on the GPU is at its power limit, where Griffin's plans do better.
  constexpr double kLong = 200e3;
  // With fewer results for each SM, its first suggestion is often far from its best.
  constexpr std::int64_t kLeastResults = 128 * 128;
  // What may be spent beyond the bound, by a kernel that is level with cuBLASLt's.
  constexpr double kFactor = 1.1;
  constexpr double kStartAndEnd = 3500;
  if (shape.epilogue != Epilogue::none || shape.m <= kMostWinningRows) return false;
  if (shape.m * shape.n < kLeastResults * capacity.processors()) return false;
  const double products = weight_bytes(shape) / 2 * static_cast<double>(shape.m) / (64 * 64 * 64);
  const double bound =
      std::max(products * kFittedCosts.product / capacity.processors(),
               weight_bytes(shape) / (kFittedCosts.memory_share * capacity.bytes_per_ns));
  return best.nanoseconds < kLong && best.nanoseconds > kFactor * bound + kStartAndEnd;
}

}  // namespace griffin::nn::hopper
