#include "nn/attention/cuda/plan.h"

#include <bit>
#include <numeric>

#include "core/dtype.h"
#include "core/partition.h"
#include "nn/attention/cuda/cost.h"

namespace griffin::nn::attend {
namespace {

using core::ceil_div;

/// Blocks for each multiprocessor that splitting aims at: enough loads in flight to fill the bus.
constexpr int kDecodingBlocks = 6;
constexpr int kPrefillBlocks = 2;

/// In prefill, partial results are large, and only this many keys repay writing them.
constexpr int kLeastPrefillShare = 512;

/// Of a block of the decode kernel, with split-KV.
constexpr int kSplitWarps = 4;

/// With fewer, Hopper's kernel is bound by the number of TMA loads.
constexpr int kLeastPieceKeys = 8;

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

bool decodes(const Shape& shape) { return shape.queries <= most_decoding_queries(shape); }

Shape served_shape(const Problem& problem, QueryRange served) {
  Problem part = problem;
  part.shape.queries = served.most;
  return shape_in_reach(part);
}

bool decode_can_serve(const Problem& problem) {
  const auto is_int = [](std::int64_t stride) { return static_cast<int>(stride) == stride; };
  return core::kHalfTypes.contains(problem.shape.dtype) && !problem.mask.exists() &&
         is_int(problem.k.stride) && is_int(problem.v.stride) &&
         (!problem.is_paged() || problem.table.block_size % kDecodeStrip == 0);
}

SplitPlan plan_portable(const Shape& shape, const core::GpuInfo& gpu) {
  const bool decoding = decodes(shape);
  const PortableTile tile = portable_tile(shape, decoding);
  SplitPlan plan{
      decoding ? SplitPlan::Kernel::portable_decode : SplitPlan::Kernel::portable_prefill,
      static_cast<int>(ceil_div(shape.group_rows(), tile.rows()))};
  const std::int64_t room = wanted_blocks(tile, decoding, gpu) / plan.blocks(shape);
  plan.splits = core::workers_for(shape.keys, decoding ? tile.keys : kLeastPrefillShare,
                                  static_cast<int>(std::clamp<std::int64_t>(room, 1, kMostSplits)));
  return plan;
}

/// The warps of a block that has all of a tile's keys, where the GPU has `room` for each tile.
int unsplit_warps(std::int64_t room, std::int64_t steps, const DecodeTile& tile) {
  const auto power_of_two = [](std::int64_t most) {
    return static_cast<int>(std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(most, 1, 64)));
  };
  // With several waves, long tiles are shared so that the last wave is short.
  if (room <= 1) return std::min(power_of_two(steps / 8), kSplitWarps);
  // Idle warps still help to merge.
  const int useful = std::max(power_of_two(2 * steps - 1), kSplitWarps);
  return std::min({power_of_two(room), useful, tile.most_warps});
}

SplitPlan plan_decode(const Shape& shape, bool causal, const core::GpuInfo& gpu) {
  const DecodeTile tile = decode_tile(shape);
  SplitPlan best{SplitPlan::Kernel::decode,
                 static_cast<int>(ceil_div(shape.group_rows(), kDecodeRows))};
  const std::int64_t room = std::int64_t{gpu.processors} * tile.most_warps / best.blocks(shape);
  const std::int64_t steps = ceil_div(shape.keys, tile.keys);
  best.warps = unsplit_warps(room, steps, tile);
  const auto time = [&](const SplitPlan& plan) {
    return decode_microseconds(shape, causal, plan, gpu.processors);
  };
  for (const std::int64_t warps : {room / 2, room, 2 * room}) {
    const auto splits = static_cast<int>(
        std::min({warps / kSplitWarps, ceil_div(steps, kSplitWarps), std::int64_t{kMostSplits}}));
    const SplitPlan plan{best.kernel, best.row_tiles, splits, kSplitWarps};
    if (splits > 1 && time(plan) < time(best)) best = plan;
  }
  return best;
}

/// The cost model takes all sequences for as long as the longest. In a paged batch they are not,
/// and the long ones would end alone. Several waves of short blocks even that out.
SplitPlan for_ragged_lengths(SplitPlan plan, const Shape& shape, const core::GpuInfo& gpu) {
  constexpr int kWaves = 8;
  constexpr int kShareKeys = 1024;
  constexpr int kLeastShares = 4;  // With fewer, the merge costs more than they gain.
  const DecodeTile tile = decode_tile(shape);
  const std::int64_t tiles = plan.blocks(shape) / plan.splits;
  const std::int64_t room = std::int64_t{kWaves} * gpu.processors * tile.most_warps / kSplitWarps;
  const auto shares = static_cast<int>(
      std::min<std::int64_t>({room / tiles, shape.keys / kShareKeys, kMostSplits}));
  if (shares >= kLeastShares && shares > plan.splits) {
    return {plan.kernel, plan.row_tiles, shares, kSplitWarps};
  }
  plan.warps = std::max(plan.warps, unsplit_warps(1, ceil_div(shape.keys, tile.keys), tile));
  return plan;
}

double microseconds(const Shape& shape, bool causal, const SplitPlan& plan, int processors) {
  return (plan.kernel == SplitPlan::Kernel::decode ? decode_microseconds : portable_microseconds)(
      shape, causal, plan, processors);
}

}  // namespace

Shape shape_in_reach(const Problem& problem) {
  Shape shape = problem.shape;
  const std::int64_t reach = std::int64_t{problem.window} * (problem.causal ? 1 : 2) +
                             std::min(shape.queries, kHopperRows);
  shape.keys = static_cast<int>(std::min<std::int64_t>(shape.keys, reach));
  return shape;
}

int most_ragged_tiles(const Problem& problem, QueryRange served, int query_rows, int tile_rows) {
  const std::int64_t tokens = problem.ragged.tokens;
  const std::int64_t sequences = std::min<std::int64_t>(problem.shape.batch, tokens / served.least);
  const std::int64_t of_longest = ceil_div(std::int64_t{served.most} * query_rows, tile_rows);
  return static_cast<int>(std::min(
      sequences * of_longest, (tokens * query_rows + sequences * (tile_rows - 1)) / tile_rows));
}

SplitPlan plan_splits(const Problem& problem, QueryRange served, const core::GpuInfo& gpu) {
  const Shape shape = served_shape(problem, served);
  if (problem.is_ragged() && !decodes(shape)) return {SplitPlan::Kernel::portable_prefill, 1};
  SplitPlan plan = plan_portable(shape, gpu);
  if (decode_can_serve(problem)) {
    const SplitPlan decode = plan_decode(shape, problem.causal, gpu);
    if (decodes(shape) || microseconds(shape, problem.causal, decode, gpu.processors) <
                              microseconds(shape, problem.causal, plan, gpu.processors)) {
      plan =
          problem.is_paged() && shape.batch > 1 ? for_ragged_lengths(decode, shape, gpu) : decode;
    }
  }
  // The workspace is sized by the tokens, which may be fewer than the rows that are planned for.
  plan.splits = static_cast<int>(std::clamp<std::int64_t>(
      most_partial_rows(problem.rows(), gpu) / shape.rows(), 1, plan.splits));
  return plan;
}

std::int64_t most_partial_rows(std::int64_t rows, const core::GpuInfo& gpu) {
  constexpr int kTallestTile = portable_tile(DType::float16, 1, false).rows();
  constexpr std::int64_t kResidentRows =
      std::max(kDecodingBlocks * kMmaRows, kPrefillBlocks * kTallestTile);
  return std::min(rows * kMostSplits, gpu.processors * kResidentRows);
}

int hopper_piece_keys(const Problem& problem) {
  if (!problem.is_paged()) return kMmaRows;
  return std::gcd(problem.table.block_size, kHopperTiles[hopper_tile_for(problem)].keys);
}

bool suits_hopper(const Problem& problem, QueryRange served, const SplitPlan& rival,
                  const core::GpuInfo& gpu) {
  const Shape shape = served_shape(problem, served);
  if (!core::kHalfTypes.contains(shape.dtype) || problem.softcap > kLargestHopperSoftcap)
    return false;
  if (shape.head_dim == 0) return false;
  // The kernel finds the largest score before it scales.
  if (problem.mask.exists() || problem.scale <= 0 || shape.keys == 0) return false;
  if (!can_map(problem.q) || !can_map(problem.k) || !can_map(problem.v) || !can_map(problem.out)) {
    return false;
  }
  if (decodes(shape)) return false;
  if (problem.is_ragged()) return hopper_piece_keys(problem) >= kLeastPieceKeys;
  // It is the fastest for a full tile, but has neither split-KV nor GQA packing.
  return hopper_microseconds(shape, problem.causal, gpu.processors) <=
         microseconds(shape, problem.causal, rival, gpu.processors);
}

TileOrder order_tiles(const Problem& problem, QueryRange served, const core::GpuInfo& gpu) {
  const Shape& shape = problem.shape;
  if (problem.is_ragged()) {
    const int tiles = most_ragged_tiles(problem, served, 1, kHopperRows);
    return {TileOrder::Kind::longest_first, shape.heads, tiles,
            std::min(shape.heads * tiles, gpu.processors)};
  }
  const int heads = shape.batch * shape.heads;
  const auto tiles = static_cast<int>(ceil_div(shape.queries, kHopperRows));
  const int blocks = std::min(heads * tiles, gpu.processors);
  if (!problem.causal) return {TileOrder::Kind::by_head, heads, tiles, blocks};
  // Longest first balances best, but has every head's keys and values in use at once.
  const std::int64_t cached_rows =
      gpu.l2_cache / 2 / (element_size(shape.dtype) * (shape.head_dim + shape.value_dim));
  const bool fits_cache = std::int64_t{shape.batch} * shape.kv_heads * shape.keys <= cached_rows;
  const bool few_pairs = heads * ceil_div(tiles, 2) < std::int64_t{2} * blocks;
  return {fits_cache || few_pairs ? TileOrder::Kind::longest_first : TileOrder::Kind::paired, heads,
          tiles, blocks};
}

}  // namespace griffin::nn::attend
