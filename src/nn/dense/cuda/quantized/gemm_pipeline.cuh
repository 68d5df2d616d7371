/// The quantised GEMM's shared memory, its order of tiles, and the producers that fill its stages.
#pragma once

#include "core/cuda/ptx/bulk.cuh"
#include "core/cuda/ptx/pdl.cuh"
#include "nn/common/cuda/ring.cuh"
#include "nn/dense/cuda/quantized/gemm_direct_epilogue.cuh"

namespace griffin::nn::tiled {

using hopper::kRowBytes;

inline constexpr int kConsumers = 2;
inline constexpr int kThreads = (1 + kConsumers) * kWarpgroupThreads;

/// Barriers only. A stage holds the input, then the tiles, then their records or a second k-tile.
using Ring = hopper::Ring<std::byte, kMostGemmStages>;

template <int kWidest>
struct SharedMemory {
  union {
    ptx::SwizzledTile<(kWidest == kWidestTile ? 192 << 10 : 76 << 10) / kRowBytes> stages;
    Slab whole_tile[kConsumers][kWidest / kNarrowestTile];  ///< With split-K, at the end.
  };
  union {
    Slab slabs[kConsumers][2];
    Boxes boxes[kConsumers];
  };
  Ring ring;
};

static_assert(sizeof(SharedMemory<kWidestTile>) <= 227 << 10);
static_assert(sizeof(SharedMemory<kWidestNarrowTile>) <= 113 << 10);

#if GRIFFIN_HOPPER_CODE

inline constexpr int kHalfStrips = kBlockStrips / 2;
inline constexpr int kWeightProducers = 3;
inline constexpr unsigned kBand = 8;  ///< Tiles of tokens.

/// A block's tiles, and its steps of each. Tiles are taken in bands of tokens, which stay in L2
/// while the weights pass.
class Schedule {
 public:
  __device__ explicit Schedule(const GemmArguments& arguments)
      : rank(ptx::cccl::get_sreg_cluster_ctarank()),
        steps(arguments.steps),
        arguments_(arguments),
        unit_(ptx::cccl::get_sreg_clusterid_x()) {
    const int splits = arguments.plan.splits;
    if (splits > 1) {
      first_step = rank * arguments.steps / splits;
      steps = (rank + 1) * arguments.steps / splits - first_step;
    }
  }

  /// Moves on to the next tile, if there is one.
  __device__ __forceinline__ bool next() {
    const GemmPlan& plan = arguments_.plan;
    if (unit_ >= arguments_.token_tiles * arguments_.feature_units) return false;
    const unsigned band_units = kBand * arguments_.feature_units;
    const unsigned top = unit_ / band_units * kBand;
    const unsigned height = min(kBand, arguments_.token_tiles - top);
    const unsigned within = unit_ % band_units;
    first_token = (top + within % height) * plan.width;
    first_strip = (within / height * plan.sharers + sharer()) * kBlockStrips /
                  weight_count(arguments_.epilogue);
    unit_ += ptx::cccl::get_sreg_nclusterid_x();
    return true;
  }

  [[nodiscard]] __device__ int sharer() const { return arguments_.plan.sharers > 1 ? rank : 0; }

  [[nodiscard]] __device__ int first_strip_of(int half) const {
    return first_strip + (arguments_.epilogue == Epilogue::swiglu ? 0 : half * kHalfStrips);
  }

  int rank;
  int first_step = 0;
  int steps;
  int first_token = 0;
  int first_strip = 0;

 private:
  const GemmArguments& arguments_;
  unsigned unit_;
};

template <class Memory>
__device__ __forceinline__ std::byte* stage_at(const GemmArguments& arguments, Memory& shared,
                                               Ring::Cursor cursor) {
  return reinterpret_cast<std::byte*>(&shared.stages) + cursor.index * arguments.stage_bytes;
}

template <class Memory>
__device__ __forceinline__ void produce_input(const GemmArguments& arguments, Memory& shared) {
  const GemmPlan& plan = arguments.plan;
  Schedule schedule(arguments);
  const ptx::CachePolicy policy(/*streamed=*/false);
  const int box_rows = plan.width >> plan.sharers / 2;
  const int top = schedule.sharer() * box_rows;
  Ring::Cursor cursor;
  ptx::prefetch_tensor_map(arguments.input.whole);
  ptx::prefetch_tensor_map(arguments.input.ragged);
  ptx::pdl_wait();
  while (schedule.next()) {
    const int rows_left = static_cast<int>(arguments.out.rows) - schedule.first_token;
    const CUtensorMap& map = arguments.input.for_box(rows_left - top, box_rows);
#pragma unroll 1
    for (int step = 0; step < schedule.steps; ++step, cursor.advance(arguments.stages)) {
      ptx::MBarrier& full =
          shared.ring.acquire(cursor, hopper::loaded_bytes(rows_left, plan.width));
      void* const to = stage_at(arguments, shared, cursor) + top * kRowBytes;
      const int corner[] = {(schedule.first_step + step) * hopper::kTileK,
                            schedule.first_token + top};
      if (plan.sharers == 1) {
        ptx::tma_load(to, map, corner, full, policy);
      } else if (top < rows_left) {
        ptx::tma_load_multicast(to, map, corner, full, policy, 0b11);
      }
    }
  }
  ptx::pdl_launch_dependents();
  shared.ring.drain(cursor, arguments.stages);
}

/// Loads every third step, from `turn` on: one thread can't keep up with a narrow tile.
template <Codes kCodes, bool kFp8, class Memory>
__device__ __forceinline__ void produce_weights(const GemmArguments& arguments, Memory& shared,
                                                int turn) {
  const Layout& layout = arguments.layout;
  Schedule schedule(arguments);
  const ptx::CachePolicy policy(/*streamed=*/arguments.token_tiles == 1);
  const int matrices = weight_count(arguments.epilogue);
  const int second_bytes = kFp8 ? tile_bytes(kCodes) : layout.record_bytes;
  Ring::Cursor cursor{.index = turn};
  for (int step = turn; schedule.next(); step -= schedule.steps) {
    const int strip = schedule.first_strip;
    const int strips =
        max(min(static_cast<int>(layout.strips) - strip, kBlockStrips / matrices), 0);
#pragma unroll 1
    for (; step < schedule.steps; step += kWeightProducers) {
      const int k_tile = (schedule.first_step + step) * step_tiles(kFp8);
      const std::int64_t first = layout.tile_offset(k_tile, strip);
      const std::int64_t second =
          kFp8 ? layout.tile_offset(k_tile + 1, strip) : layout.record_offset(k_tile, strip);
      std::byte* const to = stage_at(arguments, shared, cursor) + arguments.plan.width * kRowBytes;
      ptx::MBarrier& full =
          shared.ring.acquire(cursor, matrices * strips * (tile_bytes(kCodes) + second_bytes));
      cursor.advance_by(kWeightProducers, arguments.stages);
      if (strips == 0) continue;
      const auto load = [&](int half, int from, int count, int slot) {
        const std::byte* const weight = arguments.weights[half];
        ptx::bulk_load(to + slot * tile_bytes(kCodes), weight + first + from * tile_bytes(kCodes),
                       count * tile_bytes(kCodes), full, policy);
        ptx::bulk_load(to + kBlockStrips * tile_bytes(kCodes) + slot * second_bytes,
                       weight + second + from * second_bytes, count * second_bytes, full, policy);
      };
      if (kFp8 && matrices > 1) {
        // wgmma needs a warpgroup's strips side by side: two of the gate's, and two of up's.
#pragma unroll 1
        for (int slot = 0; slot / 4 * 2 < strips; slot += 2)
          load(slot / 2 % 2, slot / 4 * 2, min(strips - slot / 4 * 2, 2), slot);
        continue;
      }
#pragma unroll 1
      for (int half = 0; half < matrices; ++half) load(half, 0, strips, half * kHalfStrips);
    }
  }
}

#endif  // GRIFFIN_HOPPER_CODE

}  // namespace griffin::nn::tiled
