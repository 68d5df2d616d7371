// The constants are in microseconds. They are a least-squares fit to the times of every kernel, and
// of many plans, on drawn shapes on an H200.
#include "nn/attention/cuda/cost.h"

#include <cmath>

#include "core/smooth_maximum.h"

namespace griffin::nn::attend {
namespace {

double parts(double whole, double part) { return std::ceil(whole / part); }

/// That a query sees, on average.
double mean_keys(const Shape& shape, bool causal) {
  return shape.keys - (causal ? std::min(shape.queries - 1, shape.keys) / 2.0 : 0);
}

double mean_width(const Shape& shape) { return (shape.head_dim + shape.value_dim) / 2.0; }

/// Of a tile. In a single wave the longest one sets the time.
double key_steps(const Shape& shape, bool causal, double waves, int tile_keys) {
  return parts(mean_keys(shape, causal && waves > 1), tile_keys);
}

double merge_microseconds(const Shape& shape, int splits) {
  constexpr double kLaunch = 3.2;
  constexpr double kPartialResult = 3.6e-6;
  const double results = static_cast<double>(shape.rows()) * splits * shape.value_dim;
  return splits == 1 ? 0 : kLaunch + results * kPartialResult;
}

}  // namespace

double decode_microseconds(const Shape& shape, bool causal, const SplitPlan& plan, int processors) {
  constexpr double kLaunch = 0.76;
  constexpr double kMemoryBytes = 4.08e6;  // In a microsecond, as are a multiprocessor's.
  constexpr double kProcessorBytes = 4.9e4;
  constexpr double kRound = 1.22;  // The latency of a step.
  constexpr double kMergedColumn = 0.0135;
  constexpr double kWarp = 0.125;  // Its start and end, with 2048 elements of keys a step.

  const DecodeTile tile = decode_tile(shape);
  const double blocks = parts(static_cast<double>(plan.blocks(shape)), processors);
  const double waves = parts(blocks * plan.warps, tile.most_warps);
  const double round_keys = 1.0 * tile.keys * plan.warps * plan.splits;
  const double rounds =
      std::max(waves * parts(mean_keys(shape, causal), round_keys), parts(shape.keys, round_keys));
  const double key_bytes = 4 * mean_width(shape);
  const double block_keys =
      parts(mean_keys(shape, causal), 1.0 * tile.keys * plan.splits) * tile.keys;
  const double mainloop =
      core::smooth_maximum({key_bytes * shape.batch * shape.kv_heads * shape.keys / kMemoryBytes,
                            key_bytes * blocks * block_keys / kProcessorBytes, rounds * kRound});
  return kLaunch + mainloop + waves * shape.value_dim / plan.warps * kMergedColumn +
         blocks * plan.warps * tile.keys * tile.head_dim / 2048 * kWarp +
         merge_microseconds(shape, plan.splits);
}

double portable_microseconds(const Shape& shape, bool causal, const SplitPlan& plan,
                             int processors) {
  constexpr double kWave = 5.3;
  constexpr double kResult = 1.65e-4;
  constexpr double kProduct = 1.74e-6;
  constexpr double kNeighbour = 0.62;  // Two blocks share a multiprocessor, and partly overlap.

  const PortableTile tile = portable_tile(shape, false);
  const double blocks = parts(static_cast<double>(plan.blocks(shape)), processors);
  const double waves = parts(blocks, 2);
  const double results = 1.0 * tile.rows() * tile.head_dim;
  const double keys = parts(key_steps(shape, causal, waves, tile.keys), plan.splits) * tile.keys;
  return waves * (kWave + results * kResult) +
         (waves + kNeighbour * blocks) * keys * results * kProduct +
         merge_microseconds(shape, plan.splits);
}

double hopper_microseconds(const Shape& shape, bool causal, int processors) {
  constexpr double kLaunch = 2.5;
  constexpr double kTile = 1.1;
  constexpr double kKey = 4.7e-3;
  constexpr double kKeyColumn = 7.5e-5;

  const int tile_keys = kHopperTiles[hopper_tile_for(shape, false)].keys;
  const double waves =
      parts(parts(shape.queries, kHopperRows) * shape.batch * shape.heads, processors);
  const double keys = key_steps(shape, causal, waves, tile_keys) * tile_keys;
  return kLaunch + waves * (kTile + keys * (kKey + mean_width(shape) * kKeyColumn));
}

}  // namespace griffin::nn::attend
