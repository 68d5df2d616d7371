#include "nn/attention/cuda/plan.h"

#include "core/dtype.h"
#include "core/partition.h"

namespace griffin::nn::attend {
namespace {

using core::ceil_div;

/// Blocks for each multiprocessor that splitting aims at: enough loads in flight to fill the bus.
constexpr int kDecodingBlocks = 6;
constexpr int kPrefillBlocks = 2;

/// In prefill, partial results are large, and only this many keys repay writing them.
constexpr int kLeastPrefillShare = 512;

/// The error of Hopper's tanh is absolute, so it grows with the cap.
constexpr float kLargestHopperSoftcap = 256;

std::int64_t wanted_blocks(const PortableTile& tile, bool decoding, const core::GpuInfo& gpu) {
  const std::int64_t resident = gpu.shared_memory_per_block / tile.shared_bytes();
  return gpu.processors *
         std::clamp<std::int64_t>(resident, 1, decoding ? kDecodingBlocks : kPrefillBlocks);
}

/// TMA takes strides from 1 to 2^40.
template <class Byte>
bool can_map(const Rows<Byte>& rows) {
  const auto [least, most] = std::minmax({rows.batch_stride, rows.head_stride, rows.stride});
  return least > 0 && most < std::int64_t{1} << 40;
}

}  // namespace

Shape shape_in_reach(const Problem& problem) {
  Shape shape = problem.shape;
  const std::int64_t reach = std::int64_t{problem.window} * (problem.causal ? 1 : 2) +
                             std::min(shape.queries, kHopperRows);
  shape.keys = static_cast<int>(std::min<std::int64_t>(shape.keys, reach));
  return shape;
}

PortablePlan plan_portable(const Shape& shape, const core::GpuInfo& gpu) {
  PortablePlan plan{.decoding = shape.group_rows() <= kMmaRows};
  const PortableTile tile = portable_tile(shape, plan.decoding);
  plan.row_tiles = static_cast<int>(ceil_div(shape.group_rows(), tile.rows()));
  const std::int64_t room = wanted_blocks(tile, plan.decoding, gpu) / plan.blocks(shape);
  plan.splits = core::workers_for(shape.keys, plan.decoding ? tile.keys : kLeastPrefillShare,
                                  static_cast<int>(std::clamp<std::int64_t>(room, 1, kMostSplits)));
  return plan;
}

std::int64_t most_partial_rows(std::int64_t rows, const core::GpuInfo& gpu) {
  constexpr int kTallestTile = portable_tile(DType::float16, 1, false).rows();
  constexpr std::int64_t kResidentRows =
      std::max(kDecodingBlocks * kMmaRows, kPrefillBlocks * kTallestTile);
  return std::min(rows * kMostSplits, gpu.processors * kResidentRows);
}

bool suits_hopper(const Problem& problem, const core::GpuInfo& gpu) {
  const Shape& shape = problem.shape;
  if (!core::kHalfTypes.contains(shape.dtype) || problem.softcap > kLargestHopperSoftcap)
    return false;
  if (shape.head_dim == 0) return false;
  // The kernel finds the largest score before it scales.
  if (problem.mask.exists() || problem.scale <= 0 || shape.keys == 0) return false;
  if (!can_map(problem.q) || !can_map(problem.k) || !can_map(problem.v) || !can_map(problem.out)) {
    return false;
  }
  // It is about twice as fast for a tile, but has neither split-KV nor GQA packing.
  const PortablePlan portable = plan_portable(shape_in_reach(problem), gpu);
  const std::int64_t tiles =
      std::int64_t{shape.batch} * shape.heads * ceil_div(shape.queries, kHopperRows);
  return !portable.decoding && ceil_div(tiles, gpu.processors) * portable.splits <=
                                   2 * ceil_div(portable.blocks(shape), gpu.processors);
}

TileOrder order_tiles(const Shape& shape, bool causal, const core::GpuInfo& gpu) {
  const int heads = shape.batch * shape.heads;
  const auto tiles = static_cast<int>(ceil_div(shape.queries, kHopperRows));
  const int blocks = std::min(heads * tiles, gpu.processors);
  if (!causal) return {TileOrder::Kind::by_head, heads, tiles, blocks};
  // Longest first balances best, but has every head's keys and values in use at once.
  const std::int64_t cached_rows =
      gpu.l2_cache / 2 / (element_size(shape.dtype) * (shape.head_dim + shape.value_dim));
  const bool fits_cache = std::int64_t{shape.batch} * shape.kv_heads * shape.keys <= cached_rows;
  const bool few_pairs = heads * ceil_div(tiles, 2) < std::int64_t{2} * blocks;
  return {fits_cache || few_pairs ? TileOrder::Kind::longest_first : TileOrder::Kind::paired, heads,
          tiles, blocks};
}

}  // namespace griffin::nn::attend
