// One thread of a producer warpgroup streams operands into a ring in shared memory. Consumer
// warpgroups multiply them, in strips of 64 rows, and send their results out through the copy
// engine. The producer runs ahead into the next tile meanwhile, so the ring is full for it.
#include "nn/dense/cuda/hopper/gemm_kernel.h"

#include "core/cuda/ptx/wgmma.cuh"
#include "nn/common/cuda/ring.cuh"
#include "nn/dense/cuda/hopper/epilogues.cuh"
#include "nn/dense/cuda/hopper/producer.cuh"
#include "nn/dense/cuda/hopper/result_writer.cuh"
#include "nn/dense/cuda/hopper/split_k.cuh"

namespace griffin::nn::hopper {
namespace {

/// All that follows from the choice of kTiles[kIndex], and of a gate or none.
template <int kIndex, bool kHasGate>
struct Layout {
  static constexpr bool kGated = kHasGate;
  static constexpr int kRows = kTiles[kIndex].rows;
  static constexpr int kWidth = kTiles[kIndex].width;
  static constexpr int kColumns = kGated ? kWidth / 2 : kWidth;
  static constexpr bool kInTurns = kTiles[kIndex].in_turns;
  static constexpr bool kHoldsResults = kTiles[kIndex].holds_results();
  static constexpr bool kMaySplit = kTiles[kIndex].may_split();
  static constexpr int kStages = kTiles[kIndex].stages;
  static constexpr int kThreads = thread_count(kTiles[kIndex]);
  static constexpr int kConsumers = kTiles[kIndex].consumers();
  /// Of a tile, for a consumer.
  static constexpr int kStrips = kRows / kWgmmaRows / (kInTurns ? 1 : kConsumers);
  static constexpr int kWarpsOnATile = kRows / kStrips / kSlabRows;
  static constexpr int kSlabColumns = slab_columns(kTiles[kIndex], kGated);

  struct Stage {
    SwizzledTile<kRows> input;
    SwizzledTile<kWidth> weights;
  };

  /// A block has 227 KiB. Slabs take what the ring leaves.
  using OperandRing = Ring<Stage, kStages>;
  using Split = DepthSplit<kWidth, kStrips>;
  static constexpr int kSlabs = ((227 << 10) - sizeof(OperandRing)) /
                                (kConsumers * kWarpgroupWarps * sizeof(Slab<kSlabColumns>));

  struct SharedMemory {
    Slab<kSlabColumns> slabs[kConsumers * kWarpgroupWarps][kSlabs];
    OperandRing ring;
    Split split;
  };

  static_assert(sizeof(SharedMemory) <= 227 << 10);
  static_assert(!kMaySplit ||
                sizeof(typename Split::Parcel[2 * kMostSplits]) <= sizeof(Stage[kStages]));
};

#if GRIFFIN_HOPPER_CODE

// Two consumers hand the tensor cores to each other through a named barrier each.
constexpr int kTurnThreads = 2 * kWarpgroupWarps * kWarpThreads;

__device__ __forceinline__ void wait_for_turn(int consumer) {
  asm volatile("bar.sync %0, %1;" ::"r"(1 + consumer), "n"(kTurnThreads) : "memory");
}

__device__ __forceinline__ void give_turn_to(int consumer) {
  asm volatile("bar.arrive %0, %1;" ::"r"(1 + consumer), "n"(kTurnThreads) : "memory");
}

/// Runs through a tile's depth, and calls `meanwhile(step)` while each step is in flight.
template <DType kType, class L, bool kByDepth, class Callback>
__device__ __forceinline__ void multiply(const GemmArguments& arguments, const BlockShare<L>& share,
                                         typename L::OperandRing& ring,
                                         typename L::OperandRing::Cursor& cursor, int first_row,
                                         Sums<L::kWidth> (&strips)[L::kStrips],
                                         const Callback& meanwhile) {
  auto previous = cursor;
#pragma unroll
  for (Sums<L::kWidth>& sums : strips) hold_in_place(sums);
  // A loop that might be skipped would make ptxas run the products one at a time.
  int step = 0;
#pragma unroll 1
  do {
    const typename L::Stage& stage = ring.wait_until_filled(cursor);
#pragma unroll
    for (int strip = 0; strip < L::kStrips; ++strip) {
      start_tile_product<kType, kByDepth>(strips[strip], stage.input,
                                          first_row + strip * kWgmmaRows, stage.weights, true);
    }
    // This step stays in flight, so that the tensor cores always have work queued.
    wait_for_products<L::kStrips>();
    if (step > 0) ring.release(previous, share.split, arguments.cluster.size());
    meanwhile(step);
    previous = cursor;
    cursor.advance(arguments.stages);
  } while (++step < share.steps);
#pragma unroll
  for (Sums<L::kWidth>& sums : strips) finish_products(sums);
  ring.release(previous, share.split, arguments.cluster.size());
}

/// A warp's results for one tile, which wait in registers to be written a slab at a time.
template <class L>
struct HeldResults {
  static constexpr int kCount = L::kColumns / L::kSlabColumns;
  RoundedResults<L::kSlabColumns> slabs[kCount] = {};
  int row = 0;
  int column = 0;
  int written = kCount;

  /// Writes those of the first `count` slabs that are still here.
  template <class Writer>
  __device__ __forceinline__ void write_up_to(int count, Writer& writer) {
    if (written == kCount) return;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (i >= written && i < count) writer.write(slabs[i], row, column + i * L::kSlabColumns);
    }
    written = min(count, kCount);
  }
};

template <DType kType, class L>
__device__ __forceinline__ void consume(const GemmArguments& arguments,
                                        typename L::SharedMemory& shared, int warp) {
  using Element = ElementOf<kType>;
  const int consumer = warp / kWarpgroupWarps;
  const int first_row = L::kInTurns ? 0 : consumer * L::kStrips * kWgmmaRows;
  const BlockShare<L> share(arguments);
  const int stride = share.tile_stride;
  ResultWriter<L::kSlabColumns, L::kSlabs> writer(arguments.out, shared.slabs[warp]);
  typename L::OperandRing::Cursor cursor;
  HeldResults<L> held;

  for (int tile = share.first_tile + (L::kInTurns ? consumer * stride : 0);
       tile < arguments.order.count(); tile += L::kInTurns ? 2 * stride : stride) {
    const StackPosition corner = corner_of<L>(arguments, tile);
    const int row = corner.row + first_row + warp % kWarpgroupWarps * kSlabRows;
    Sums<L::kWidth> strips[L::kStrips];
    start_sums<Element, L::kGated>(arguments, row, corner.column, share.split == 0, strips);

    if (L::kInTurns && tile >= stride) {
      cursor.skip(share.steps, arguments.stages);
      wait_for_turn(consumer);
    }
    const auto meanwhile = [&](int step) {
      const bool last = step + 1 == share.steps;
      if (L::kHoldsResults) held.write_up_to(last ? held.kCount : step + 1, writer);
      if (L::kInTurns && last && tile + stride < arguments.order.count())
        give_turn_to(consumer ^ 1);
    };
    if (!L::kGated && arguments.by_depth) {
      multiply<kType, L, true>(arguments, share, shared.ring, cursor, first_row, strips, meanwhile);
    } else {
      multiply<kType, L, false>(arguments, share, shared.ring, cursor, first_row, strips,
                                meanwhile);
    }
    if constexpr (L::kMaySplit) {
      // The ring has served its only tile, so the sums take its place.
      if (arguments.splits > 1 &&
          !shared.split.add_up(strips, &shared.ring[{}], warp, share.split, arguments.splits)) {
        return;
      }
    }

#pragma unroll
    for (int strip = 0; strip < L::kStrips; ++strip) {
      const int top = row + strip * kWgmmaRows;
#pragma unroll
      for (int left = 0; left < L::kColumns; left += L::kSlabColumns) {
        auto& slab = held.slabs[left / L::kSlabColumns];
        slab = rounded<Element>(finish<Element, L::kGated, L::kSlabColumns>(
            arguments, strips[strip], top, corner.column, left));
        if (!L::kHoldsResults) writer.write(slab, top, corner.column + left);
      }
    }
    held.row = row;
    held.column = corner.column;
    held.written = 0;
  }
  if (L::kHoldsResults) held.write_up_to(held.kCount, writer);
}

#endif  // GRIFFIN_HOPPER_CODE

template <DType kType, class L>
__global__ void __launch_bounds__(L::kThreads, 1)
    gemm_kernel([[maybe_unused]] const __grid_constant__ GemmArguments arguments) {
  static_assert(L::kWarpsOnATile > 0 && L::kColumns % L::kSlabColumns == 0 &&
                !(L::kHoldsResults && L::kStrips > 1) && L::kSlabs >= 1);
#if GRIFFIN_HOPPER_CODE
  extern __shared__ __align__(1024) std::byte memory[];
  auto& shared = *reinterpret_cast<typename L::SharedMemory*>(memory);
  const int warp = warp_index();
  if (threadIdx.x == 0) {
    prefetch_map(arguments.input);
    prefetch_map(arguments.first_half);
    prefetch_map(arguments.second_half);
    prefetch_map(arguments.out);
    shared.ring.initialize(L::kWarpsOnATile, arguments.cluster.size());
    if (L::kMaySplit && arguments.splits > 1) {
      shared.split.initialize(BlockShare<L>(arguments).split, arguments.splits);
    }
  }
  publish_barriers();
  if (!arguments.joins_earlier_launch) wait_for_previous_kernel();
  // Otherwise the producer does, at its end. Blocks that start on an idle GPU land in order, and
  // neighbours' reads of the same bytes are then merged on their way to L2.
  if (arguments.has_later_launch) admit_next_kernel();

  // The warpgroups start with equal shares of the registers, and deal them out again.
  if (warp < kWarpgroupWarps) {
    shrink_registers<L::kConsumers == 2 ? 40 : 32>();
    if (warp == 0 && elect_one()) produce<L>(arguments, shared.ring);
    // What comes next waits for this kernel alone, so it must not end before the earlier.
    if (warp == 1 && arguments.joins_earlier_launch) wait_for_previous_kernel();
  } else {
    grow_registers<L::kConsumers == 2 ? 232 : 160>();
    if (arguments.joins_earlier_launch && reads_through_l1(arguments)) forget_cached_reads();
    consume<kType, L>(arguments, shared, warp - kWarpgroupWarps);
  }
#else
  __trap();
#endif
}

template <DType kType, class L>
GemmKernel kernel_for() {
  return {gemm_kernel<kType, L>, sizeof(typename L::SharedMemory)};
}

template <DType kType, int kIndex = 0>
GemmKernel find_with_type(bool gated, const Tile& tile) {
  if constexpr (kIndex + 1 < kTiles.size()) {
    if (tile != kTiles[kIndex]) return find_with_type<kType, kIndex + 1>(gated, tile);
  }
  if constexpr (kTiles[kIndex].serves(Epilogue::swiglu)) {
    if (gated) return kernel_for<kType, Layout<kIndex, true>>();
  }
  return kernel_for<kType, Layout<kIndex, false>>();
}

}  // namespace

GemmKernel find_gemm_kernel(DType dtype, Epilogue epilogue, const Tile& tile) {
  const bool gated = epilogue == Epilogue::swiglu;
  return dtype == DType::float16 ? find_with_type<DType::float16>(gated, tile)
                                 : find_with_type<DType::bfloat16>(gated, tile);
}

}  // namespace griffin::nn::hopper
