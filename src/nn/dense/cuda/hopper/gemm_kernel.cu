// Hopper's GEMM: persistent and warp-specialised, on TMA and wgmma, after CUTLASS's sm90
// cooperative and ping-pong kernels. plan.h has its tiles, cluster shapes and split-K.
//
// One producer thread (producer.cuh) loads k-tiles of both operands into a ring, multicast within
// the cluster. Two or three consumer warpgroups run the mainloop, in strips of 64 rows. They divide
// each tile's M (cooperative), or take alternate tiles (ping-pong), so that one's epilogue hides
// behind the other's wgmmas. The epilogue (epilogues.cuh) works on the accumulators, and each warp
// sends its results out by TMA (result_writer.cuh), while the producer loads for the next tile.
//
// Large GEMMs are bound by the card's power limit, so bytes read from L2 cost time even where their
// latency is hidden. That is why large tiles and multicast win, and prefetching operands loses.
#include "nn/dense/cuda/hopper/gemm_kernel.h"

#include "core/cuda/ptx/pdl.cuh"
#include "core/cuda/ptx/tma.cuh"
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
  static constexpr int kM = kTiles[kIndex].m;
  static constexpr int kN = kTiles[kIndex].n;
  static constexpr int kColumns = kGated ? kN / 2 : kN;
  static constexpr bool kPingPong = kTiles[kIndex].ping_pong;
  static constexpr bool kHoldsResults = kTiles[kIndex].holds_results();
  static constexpr bool kMaySplit = kTiles[kIndex].may_split();
  static constexpr int kStages = kTiles[kIndex].stages;
  static constexpr int kThreads = thread_count(kTiles[kIndex]);
  static constexpr int kConsumers = kTiles[kIndex].consumers();
  /// The strips of a tile that each consumer takes.
  static constexpr int kStrips = kM / ptx::kWgmmaM / (kPingPong ? 1 : kConsumers);
  static constexpr int kWarpsOnATile = kM / kStrips / kSlabRows;
  static constexpr int kSlabColumns = slab_columns(kTiles[kIndex], kGated);

  struct Stage {
    ptx::SwizzledTile<kM> input;
    ptx::SwizzledTile<kN> weights;
  };

  /// A block has 227 KiB. Slabs take what the ring leaves.
  using OperandRing = Ring<Stage, kStages>;
  using Split = SplitK<kN, kStrips>;
  static constexpr int kSlabs = ((227 << 10) - sizeof(OperandRing)) /
                                (kConsumers * ptx::kWarpgroupWarps * sizeof(Slab<kSlabColumns>));

  struct SharedMemory {
    Slab<kSlabColumns> slabs[kConsumers * ptx::kWarpgroupWarps][kSlabs];
    OperandRing ring;
    Split split;
  };

  static_assert(sizeof(SharedMemory) <= 227 << 10);
  static_assert(!kMaySplit || sizeof(typename Split::PartialAccumulator[2 * kMostSplits]) <=
                                  sizeof(Stage[kStages]));
};

#if GRIFFIN_HOPPER_CODE

// Ping-pong: two consumers hand the tensor cores to each other through a named barrier each.
constexpr int kTurnThreads = 2 * ptx::kWarpgroupWarps * ptx::kWarpThreads;

__device__ __forceinline__ void wait_for_turn(int consumer) {
  ptx::named_barrier_sync<kTurnThreads>(1 + consumer);
}

__device__ __forceinline__ void give_turn_to(int consumer) {
  ptx::named_barrier_arrive<kTurnThreads>(1 + consumer);
}

/// Runs through a tile's K, and calls `meanwhile(step)` while each k-tile's wgmmas are in flight.
template <DType kType, class L, bool kNMajor, class Callback>
__device__ __forceinline__ void mainloop(const GemmArguments& arguments, const BlockShare<L>& share,
                                         typename L::OperandRing& ring,
                                         typename L::OperandRing::Cursor& cursor, int first_row,
                                         ptx::Accumulators<L::kN> (&strips)[L::kStrips],
                                         const Callback& meanwhile) {
  auto previous = cursor;
#pragma unroll
  for (ptx::Accumulators<L::kN>& acc : strips) ptx::fence_operand(acc);
  // A loop that might be skipped would make ptxas serialise the wgmmas.
  int step = 0;
#pragma unroll 1
  do {
    const typename L::Stage& stage = ring.wait_full(cursor);
#pragma unroll
    for (int strip = 0; strip < L::kStrips; ++strip) {
      ptx::wgmma_tile<kType, kNMajor>(strips[strip], stage.input, first_row + strip * ptx::kWgmmaM,
                                      stage.weights, true);
    }
    // This step stays in flight, so that the tensor cores always have work queued.
    ptx::wgmma_wait<L::kStrips>();
    if (step > 0) ring.release(previous, share.split, arguments.multicast.size());
    meanwhile(step);
    previous = cursor;
    cursor.advance(arguments.stages);
  } while (++step < share.steps);
#pragma unroll
  for (ptx::Accumulators<L::kN>& acc : strips) ptx::wgmma_finish(acc);
  ring.release(previous, share.split, arguments.multicast.size());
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
  using Element = core::cuda::Element<kType>;
  const int consumer = warp / ptx::kWarpgroupWarps;
  const int first_row = L::kPingPong ? 0 : consumer * L::kStrips * ptx::kWgmmaM;
  const BlockShare<L> share(arguments);
  const int stride = share.tile_stride;
  ResultWriter<L::kSlabColumns, L::kSlabs> writer(arguments.out, shared.slabs[warp]);
  typename L::OperandRing::Cursor cursor;
  HeldResults<L> held;

  for (int tile = share.first_tile + (L::kPingPong ? consumer * stride : 0);
       tile < arguments.order.count(); tile += L::kPingPong ? 2 * stride : stride) {
    const TileCoord corner = corner_of<L>(arguments, tile);
    const int row = corner.row + first_row + warp % ptx::kWarpgroupWarps * kSlabRows;
    ptx::Accumulators<L::kN> strips[L::kStrips];
    init_accumulators<Element, L::kGated>(arguments, row, corner.column, share.split == 0, strips);

    if (L::kPingPong && tile >= stride) {
      cursor.skip(share.steps, arguments.stages);
      wait_for_turn(consumer);
    }
    const auto meanwhile = [&](int step) {
      const bool last = step + 1 == share.steps;
      if (L::kHoldsResults) held.write_up_to(last ? held.kCount : step + 1, writer);
      if (L::kPingPong && last && tile + stride < arguments.order.count())
        give_turn_to(consumer ^ 1);
    };
    if (!L::kGated && arguments.n_major) {
      mainloop<kType, L, true>(arguments, share, shared.ring, cursor, first_row, strips, meanwhile);
    } else {
      mainloop<kType, L, false>(arguments, share, shared.ring, cursor, first_row, strips,
                                meanwhile);
    }
    if constexpr (L::kMaySplit) {
      // With split-K a block has one tile, so the ring is free to hold the partial accumulators.
      if (arguments.splits > 1 &&
          !shared.split.reduce(strips, &shared.ring[{}], warp, share.split, arguments.splits)) {
        return;
      }
    }

    finish<Element, L::kGated, L::kSlabColumns>(arguments, row, corner.column, strips,
                                                [&](const auto& results, int top, int left) {
                                                  auto& slab = held.slabs[left / L::kSlabColumns];
                                                  slab = rounded<Element>(results);
                                                  if (!L::kHoldsResults)
                                                    writer.write(slab, top, corner.column + left);
                                                });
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
  const int warp = ptx::warp_index();
  shared.ring.template initialize<L::kThreads / ptx::kWarpThreads>(
      warp, L::kWarpsOnATile * arguments.multicast.size());
  if (threadIdx.x == L::kThreads - 1) {
    ptx::prefetch_tensor_map(arguments.input.whole);
    ptx::prefetch_tensor_map(arguments.first_half.whole);
    ptx::prefetch_tensor_map(arguments.second_half.whole);
    ptx::prefetch_tensor_map(arguments.out);
    if (arguments.rows % L::kM != 0) ptx::prefetch_tensor_map(arguments.input.ragged);
    if (L::kMaySplit && arguments.splits > 1) {
      shared.split.initialize(BlockShare<L>(arguments).split, arguments.splits);
    }
  }
  ptx::cluster_sync_after_init();
  if (!arguments.joins_earlier_launch) ptx::pdl_wait();
  // Another launch of this GEMM may start at once. Any other kernel is held back until the producer
  // has finished: blocks that start on an idle GPU land on SMs in order, and the hardware then
  // merges neighbours' reads of the same bytes on their way to L2.
  if (arguments.has_later_launch) ptx::pdl_launch_dependents();

  // The producer's warpgroup hands most of its registers to the consumers.
  if (warp < ptx::kWarpgroupWarps) {
    ptx::setmaxnreg_dec<L::kConsumers == 2 ? 40 : 32>();
    if (warp == 0 && ptx::elect_one()) produce<L>(arguments, shared.ring);
    // The next kernel's PDL wait covers only this launch, which so must outlast the earlier ones.
    if (warp == 1 && arguments.joins_earlier_launch) ptx::pdl_wait();
  } else {
    ptx::setmaxnreg_inc<L::kConsumers == 2 ? 232 : 160>();
    if (arguments.joins_earlier_launch && reads_through_l1(arguments)) ptx::invalidate_l1();
    consume<kType, L>(arguments, shared, warp - ptx::kWarpgroupWarps);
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

GemmKernel find_gemm_kernel(std::string_view operation, DType dtype, Epilogue epilogue,
                            const Tile& tile) {
  const bool gated = epilogue == Epilogue::swiglu;
  return core::dispatch(operation, core::kHalfTypes, dtype, [&]<DType kType>(core::Tag<kType>) {
    return find_with_type<kType>(gated, tile);
  });
}

}  // namespace griffin::nn::hopper
