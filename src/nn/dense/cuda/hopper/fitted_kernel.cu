// The fitted GEMM: warp-specialised, on TMA and wgmma, with swap-AB, multicast and split-K, and a
// tile that is set at run time (fitted_plan.h). It is for products of a few waves at most, where
// fitting the tile to the shape matters more than hiding the epilogue. DeepGEMM fits its N
// likewise.
//
// A block has one tile. Four producer warps load it: two for each operand, on alternate k-tiles,
// since one thread can't keep up with a small tile. Two consumer warpgroups run the mainloop, which
// alone is compiled for each width of wgmma. They share one epilogue (fitted_epilogue.cuh).
#include "nn/dense/cuda/hopper/fitted_kernel.h"

#include "core/cuda/ptx/pdl.cuh"
#include "core/cuda/ptx/tma.cuh"
#include "core/cuda/ptx/wgmma.cuh"
#include "nn/common/cuda/ring.cuh"
#include "nn/dense/cuda/hopper/fitted_epilogue.cuh"

namespace griffin::nn::hopper {
namespace {

/// Barriers only: its stages are `operands`, each with A's rows and then B's.
using OperandRing = Ring<std::byte, kMostFittedStages>;

struct SharedMemory {
  ptx::SwizzledTile<kFittedRingBytes / kRowBytes> operands;
  OperandRing ring;
  ptx::MBarrier inbox;
};

static_assert(sizeof(SharedMemory) == kFittedSharedBytes);

#if GRIFFIN_HOPPER_CODE

constexpr int kStartBarrier = 0;
constexpr int kConsumersBarrier = 1;

/// Loads every other k-tile of one operand, from `turn` on.
__device__ __forceinline__ void produce(const FittedArguments& arguments, const FittedBlock& block,
                                        SharedMemory& shared, Multicast operand, int turn) {
  const FittedPlan& plan = arguments.plan;
  const bool is_weights = operand == Multicast::weights;
  const bool is_gated = is_weights && arguments.epilogue == Epilogue::swiglu;
  const int rows = is_weights ? arguments.features : plan.tokens;  // Of each matrix.
  const int first_row = is_weights ? block.first_feature : block.first_token;
  const int rows_left =
      static_cast<int>(is_weights ? arguments.out.columns : arguments.out.rows) - first_row;
  const int bytes = loaded_bytes(rows_left, rows) * (is_gated ? 2 : 1);
  const int sharers = plan.sharers_of(operand);
  const int box_rows = rows >> sharers / 2;
  const int top = sharers == 1 ? 0 : block.sharer * box_rows;
  const int from_row = first_row + top;
  const int to_row = (is_weights == plan.swapped ? 0 : plan.a_rows()) + top;
  const OperandMaps& maps = is_gated     ? arguments.gate
                            : is_weights ? arguments.weight
                                         : arguments.input;
  const bool has_rows = top < rows_left;
  const CUtensorMap& first = maps.for_box(rows_left - top, box_rows);
  const CUtensorMap& second = arguments.weight.for_box(rows_left - top, box_rows);
  if (ptx::elect_one()) {
    ptx::prefetch_tensor_map(first);
    if (is_gated) ptx::prefetch_tensor_map(second);
  }
  const std::uint16_t ranks = ((1 << sharers) - 1) << block.split * sharers;
  const ptx::CachePolicy policy(is_weights && arguments.streams_weights);

  ptx::named_barrier_sync<kFittedThreads>(kStartBarrier);
  if (plan.sharers > 1) ptx::cluster_wait();
  if (!ptx::elect_one()) return;
  // Prefetching weights that are not final into L2 would be safe, but delays the loads after it.
  if (!is_weights || !arguments.weights_are_final) ptx::pdl_wait();
  OperandRing::Cursor cursor{.index = turn};
#pragma unroll 1
  for (int step = turn; step < block.steps; step += 2) {
    ptx::MBarrier& full = shared.ring.acquire(cursor, bytes);
    const int k = (block.first_step + step) * kTileK;
    const auto load = [&](const CUtensorMap& from, int row) {
      void* const to = shared.operands.row(cursor.index * (plan.tokens + plan.weight_rows) + row);
      if (sharers == 1) return ptx::tma_load(to, from, {k, from_row}, full, policy);
      ptx::tma_load_multicast(to, from, {k, from_row}, full, policy, ranks);
    };
    if (has_rows) load(first, to_row);
    if (has_rows && is_gated) load(second, to_row + rows);
    cursor.advance_by(2, arguments.stages);
  }
  // As in gemm_kernel.cu, the next kernel is held back so that its blocks land in order.
  if (!is_weights) ptx::pdl_launch_dependents();
}

/// What one consumer warpgroup multiplies.
struct Assignment {
  __device__ Assignment(const FittedPlan& plan, int consumer)
      : turn(plan.turns() == 2 ? consumer : 0),
        first_strip(plan.turns() == 2 ? 0 : consumer * ((plan.strips() + 1) / 2)),
        has_two_strips(plan.strips() > 2 + consumer) {}

  int turn;
  int first_strip;
  bool has_two_strips;
};

/// The mainloop, and the store of its accumulators over the ring.
template <DType kType, int kStrips, int kN>
__device__ __forceinline__ void multiply(const FittedArguments& arguments, const FittedBlock& block,
                                         const Assignment& own, SharedMemory& shared,
                                         const PartialTiles& partials) {
  constexpr int kRowChunks = kRowBytes / sizeof(uint4);
  const FittedPlan& plan = arguments.plan;
  const std::uint64_t first_a = shared.operands.descriptor(own.first_strip * kStripRows, 0);
  const std::uint64_t first_b = shared.operands.descriptor(plan.a_rows(), 0);
  const int stage_chunks = plan.stage_bytes() / sizeof(uint4);
  const int turns = plan.turns();
  // No producer waits for the last stages, and its block may have ended by then.
  const int last_release = block.steps - arguments.stages + turns;

  ptx::Accumulators<kN> strips[kStrips];
  OperandRing::Cursor cursor{.index = own.turn};
  auto previous = cursor;
  int step = own.turn;
  // A loop that might be skipped would make ptxas serialise the wgmmas.
#pragma unroll 1
  do {
    const std::uint64_t a = ptx::advanced(first_a, cursor.index * stage_chunks);
    const std::uint64_t b = ptx::advanced(first_b, cursor.index * stage_chunks);
    const bool is_later = step >= turns;
    shared.ring.wait_full(cursor);
    ptx::wgmma_fence();
#pragma unroll
    for (int slice = 0; slice < kTileK / ptx::kWgmmaK; ++slice) {
#pragma unroll
      for (int strip = 0; strip < kStrips; ++strip) {
        ptx::wgmma<kType>(strips[strip],
                          ptx::advanced(a, strip * kStripRows * kRowChunks + 2 * slice),
                          ptx::advanced(b, 2 * slice), is_later || slice > 0);
      }
    }
    ptx::wgmma_commit();
    ptx::wgmma_wait<1>();
    if (is_later && step < last_release) {
      shared.ring.release(previous, block.split * plan.sharers, plan.sharers);
    }
    previous = cursor;
    cursor.advance_by(turns, arguments.stages);
  } while ((step += turns) < block.steps);
#pragma unroll
  for (ptx::Accumulators<kN>& acc : strips) ptx::wgmma_finish(acc);

  ptx::named_barrier_sync<kFittedConsumerThreads>(kConsumersBarrier);
  const int warp_row = threadIdx.x / ptx::kWarpThreads % ptx::kWarpgroupWarps * kSlabRows;
#pragma unroll
  for (int strip = 0; strip < kStrips; ++strip) {
    partials.store(strips[strip], plan.swapped, own.turn,
                   (own.first_strip + strip) * kStripRows + warp_row);
  }
}

/// Calls `visit` with `width` as a template argument, by bisection.
template <int kLeast, int kMost, class Visit>
__device__ __forceinline__ void with_width(int width, const Visit& visit) {
  if constexpr (kLeast == kMost) {
    visit(std::integral_constant<int, kLeast>{});
  } else {
    constexpr int kMiddle = (kLeast + kMost) / 2 / kFitStep * kFitStep;
    if (width <= kMiddle) return with_width<kLeast, kMiddle>(width, visit);
    with_width<kMiddle + kFitStep, kMost>(width, visit);
  }
}

template <DType kType>
__device__ __forceinline__ void consume(const FittedArguments& arguments, const FittedBlock& block,
                                        SharedMemory& shared, int warp) {
  const FittedPlan& plan = arguments.plan;
  const Assignment own(plan, warp / ptx::kWarpgroupWarps);
  const PartialTiles partials(arguments, &shared.operands);
  FittedEpilogue<core::cuda::Element<kType>> epilogue(
      arguments, block, partials, threadIdx.x - (kFittedThreads - kFittedConsumerThreads));
  if (plan.sharers > 1) ptx::cluster_wait();
  ptx::pdl_wait();
  epilogue.prepare();
  if (own.has_two_strips) {
    with_width<kFitStep, widest_wgmma(2)>(plan.b_rows(), [&](auto width) {
      multiply<kType, 2, width()>(arguments, block, own, shared, partials);
    });
  } else {
    with_width<kFitStep, widest_wgmma(1)>(plan.b_rows(), [&](auto width) {
      multiply<kType, 1, width()>(arguments, block, own, shared, partials);
    });
  }
  if (plan.splits > 1) ptx::fence_proxy_async();
  ptx::named_barrier_sync<kFittedConsumerThreads>(kConsumersBarrier);
  if (plan.splits > 1) {
    if (threadIdx.x == kFittedThreads - 1) {
      shared.inbox.arrive_expect_tx((plan.splits - 1) * plan.turns() *
                                    partials.bytes_for(block.split));
    }
    ptx::cluster_sync_relaxed();
    partials.send(plan, block, warp, shared.inbox);
    shared.inbox.wait(0);  // A trap here would cap the consumers at the producers' registers.
    ptx::cluster_arrive_relaxed();
  }
  epilogue.finish();
  // Its shared memory has to outlive the copies to the other splits.
  if (plan.splits > 1) ptx::cluster_wait();
}

#endif  // GRIFFIN_HOPPER_CODE

template <DType kType>
__global__ void __launch_bounds__(kFittedThreads, 1)
    fitted_kernel([[maybe_unused]] const __grid_constant__ FittedArguments arguments) {
#if GRIFFIN_HOPPER_CODE
  extern __shared__ __align__(1024) std::byte memory[];
  auto& shared = *reinterpret_cast<SharedMemory*>(memory);
  const FittedPlan& plan = arguments.plan;
  const int warp = ptx::warp_index();
  // The last block to start ends last, so every instruction before its first load counts. The
  // consumers set up the barriers while the producers work out their boxes.
  if (warp < ptx::kWarpgroupWarps) {
    ptx::setmaxnreg_dec<40>();
    if (plan.sharers > 1) ptx::cluster_arrive_relaxed();
    produce(arguments, FittedBlock(arguments), shared,
            warp < 2 ? Multicast::input : Multicast::weights, warp % 2);
  } else {
    const int own_warp = warp - ptx::kWarpgroupWarps;
    shared.ring.initialize<2 * ptx::kWarpgroupWarps>(own_warp, arguments.releases, 2,
                                                     arguments.stages);
    if (threadIdx.x == kFittedThreads - 1) shared.inbox.initialize(1);
    ptx::fence_mbarrier_init();
    if (plan.sharers > 1) ptx::cluster_arrive_relaxed();
    ptx::named_barrier_sync<kFittedThreads>(kStartBarrier);
    ptx::setmaxnreg_inc<232>();
    consume<kType>(arguments, FittedBlock(arguments), shared, own_warp);
  }
#else
  __trap();
#endif
}

}  // namespace

FittedKernel find_fitted_kernel(std::string_view operation, DType dtype) {
  return core::dispatch(operation, core::kHalfTypes, dtype,
                        []<DType kType>(core::Tag<kType>) { return &fitted_kernel<kType>; });
}

}  // namespace griffin::nn::hopper
