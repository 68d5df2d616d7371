// Prefill on Hopper: FlashAttention-3 (Shah et al., 2024), persistent and warp-specialised, on TMA
// and wgmma, with its overlap of softmax and GEMMs within a warpgroup.
//
// One producer thread streams Q, K and V into rings in shared memory. Two consumer warpgroups own
// 64 queries each. In a step, one starts S = Q·Kᵀ for a block of keys, and O += P·V for the block
// before. It finds S's row maxima while P·V runs, and the exponentials while the other warpgroup's
// wgmmas do. Steps run on from one tile of queries into the next, so the pipeline fills and drains
// once a launch. Here S is `scores`, P is `weights`, O is `acc`, and P's row sums are `totals`.
//
// Blocks of keys are counted back from the last key that a tile sees. So no unused slot of a KV
// cache is ever loaded: the ragged block is the one that starts before key 0, where TMA gives
// zeros.
#include "core/cuda/ptx/mma.cuh"
#include "core/cuda/ptx/pdl.cuh"
#include "nn/attention/cuda/fragments.cuh"
#include "nn/attention/cuda/hopper_products.cuh"
#include "nn/attention/cuda/kernels.h"
#include "nn/common/cuda/ring.cuh"

namespace griffin::nn::attend {
namespace {

using hopper::Ring;

constexpr int kConsumerWarps = kHopperRows / kHopperWarpRows;
constexpr int kQueryStages = 2;
constexpr int kThreads = (ptx::kWarpgroupWarps + kConsumerWarps) * ptx::kWarpThreads;

/// A tile of queries, as the producer describes it to the consumers.
struct Tile {
  Position first;
  int key_end;        ///< Of its last query.
  int first_key_end;  ///< Of its first query, were it not clamped to the keys.
  bool is_last;
};

template <int kHeadDim>
struct SharedMemory {
  using QueryRing = Ring<HeadTile<kHopperRows, kHeadDim>, kQueryStages>;
  /// Keys and values share it, in the order of their use. It takes what is left of 227 KiB.
  using KeyRing = Ring<HeadTile<kHopperKeys, kHeadDim>, kHeadDim == 64 ? 8 : 4>;

  QueryRing queries;
  KeyRing keys;
  HeadTile<kHopperWarpRows, kHeadDim> results[kConsumerWarps];
  Tile tiles[kQueryStages];
  ptx::MBarrier tile_read[kQueryStages];
};

#if GRIFFIN_HOPPER_CODE

/// Three warpgroups start with 168 registers a thread, and the producer's gives most away.
constexpr int kProducerRegisters = 40;
constexpr int kConsumerRegisters = 232;

template <int kHeadDim>
__device__ __forceinline__ void produce(const HopperArguments& arguments,
                                        SharedMemory<kHeadDim>& shared) {
  const Problem& problem = arguments.problem;
  const TileOrder& order = arguments.order;
  typename SharedMemory<kHeadDim>::QueryRing::Cursor query_cursor;
  typename SharedMemory<kHeadDim>::KeyRing::Cursor key_cursor;
  const auto load = [&](const CUtensorMap& map, Position first) {
    shared.keys[key_cursor].load(map, first, shared.keys.acquire(key_cursor));
    key_cursor.advance();
  };

  Position values_due{.batch = -1};
  int turn = 0;
  for (TileOrder::Tile next = order.take(blockIdx.x, turn); next.head < order.heads;) {
    const Position first{next.head / problem.shape.heads, next.head % problem.shape.heads,
                         next.index * kHopperRows};
    next = order.take(blockIdx.x, turn);
    const int length = problem.key_length(first.batch);
    const int key_end = problem.key_end(first.index + kHopperRows - 1, length);
    shared.tile_read[query_cursor.index].wait_or_trap(query_cursor.phase ^ 1);
    shared.tiles[query_cursor.index] = {
        first, key_end, problem.causal ? first.index + 1 + length - problem.shape.queries : length,
        next.head >= order.heads};
    shared.queries[query_cursor].load(arguments.q, first, shared.queries.acquire(query_cursor));
    query_cursor.advance();

    Position block{first.batch, first.head / problem.shape.group(), key_end};
    do {
      block.index -= kHopperKeys;
      load(arguments.k, block);
      if (values_due.batch >= 0) load(arguments.v, values_due);
      values_due = block;
    } while (block.index > 0);
  }
  load(arguments.v, values_due);
  shared.keys.drain(key_cursor);
}

template <DType kType, int kHeadDim>
class Consumer {
 public:
  __device__ Consumer(const HopperArguments& arguments, SharedMemory<kHeadDim>& shared, int warp)
      : arguments_(arguments),
        shared_(shared),
        warp_(warp),
        scale_(arguments.problem.scale * kLog2E) {}

  __device__ __forceinline__ void run() {
    open_tile();
    shared_.keys.wait_full(cursor_);
    start_next_scores();
    finish_scores<0>();
    update_maxima<true>();
    weigh();
    shared_.keys.wait_full(cursor_);
    while (true) {
      bool has_acc = false;
#pragma unroll 1
      for (; first_key_ > 0; has_acc = true) {
        start_next_scores();
        start_values(has_acc);
        finish_scores<1>();
        update_maxima<false>();
        finish_values<false>();
        if (grew_) rescale();
        weigh();
      }
      const Position finished = tile_.first;
      const float totals[2] = {totals_[0], totals_[1]};
      if (tile_.is_last) {
        start_values(has_acc);
        finish_values<true>();
        write(finished, totals);
        break;
      }
      query_cursor_.advance();
      open_tile();
      start_next_scores();
      start_values(has_acc);
      finish_scores<1>();
      update_maxima<true>();
      finish_values<false>();
      totals_[0] = totals_[1] = 0;
      weigh();
      write(finished, totals);
    }
    ptx::tma_store_wait<0>();
  }

 private:
  using KeyCursor = typename SharedMemory<kHeadDim>::KeyRing::Cursor;

  /// Lazy rescaling: P may reach 2 to this power before O is rescaled, which then is rare.
  static constexpr float kHeadroom = 8;

  __device__ __forceinline__ void open_tile() {
    shared_.queries.wait_full(query_cursor_);
    tile_ = shared_.tiles[query_cursor_.index];
    shared_.tile_read[query_cursor_.index].arrive();
    // The shuffles tell the compiler that the whole warp takes the same branches.
    first_key_ = __shfl_sync(~0U, tile_.key_end, 0);
    tile_.first_key_end = __shfl_sync(~0U, tile_.first_key_end, 0);
    tile_.is_last = __any_sync(~0U, tile_.is_last);
  }

  __device__ __forceinline__ void start_next_scores() {
    first_key_ -= kHopperKeys;
    keys_at_ = cursor_;
    cursor_.advance();
    start_qk<kType>(scores_, shared_.queries[query_cursor_],
                    warp_ / ptx::kWarpgroupWarps * ptx::kWgmmaM, shared_.keys[keys_at_]);
  }

  __device__ __forceinline__ void start_values(bool add) {
    start_pv<kType>(acc_, weights_, shared_.keys.wait_full(cursor_), add);
  }

  template <int kPending>
  __device__ __forceinline__ void finish_scores() {
    ptx::wgmma_wait<kPending>();
    ptx::fence_operand(scores_);
    shared_.keys.release(keys_at_);
    if (first_key_ <= 0) shared_.queries.release(query_cursor_);
  }

  template <bool kIsLast>
  __device__ __forceinline__ void finish_values() {
    const KeyCursor values_at = cursor_;
    cursor_.advance();
    // Waiting here for the next keys also ends a basic block. Without that, ptxas moves the wait
    // for the wgmmas ahead of the maxima, and the two no longer overlap.
    if (!kIsLast) shared_.keys.wait_full(cursor_);
    ptx::wgmma_wait<0>();
    ptx::fence_operand(acc_);
    weights_.fence();
    shared_.keys.release(values_at);
  }

  __device__ __forceinline__ void hide_unseen_keys() {
    const int warp_end = tile_.first_key_end + warp_ * kHopperWarpRows - first_key_;
    if (warp_end < kHopperKeys) {
      hide_from(scores_.values, 0, warp_end + quad_index());
      hide_from(scores_.values, 1, warp_end + quad_index() + 8);
    }
    if (first_key_ < 0) {
      const int own_start = -first_key_ - 2 * quad_lane();
#pragma unroll
      for (int i = 0; i < kHopperKeys / 2; ++i) {
        if (column_of(i) < own_start) scores_.values[i] = kHidden;
      }
    }
  }

  /// Brings the maxima up to the new scores.
  template <bool kOpensTile>
  __device__ __forceinline__ void update_maxima() {
    hide_unseen_keys();
    bool grew = false;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float largest = row_maximum(scores_.values, half) * scale_;
      earlier_maxima_[half] = maxima_[half];
      const bool grows = kOpensTile || largest > maxima_[half] + kHeadroom;
      maxima_[half] = grows ? largest : maxima_[half];
      grew |= grows;
    }
    grew_ = !kOpensTile && __any_sync(~0U, grew);
  }

  /// Brings the earlier totals and accumulators to the present maxima.
  __device__ __forceinline__ void rescale() {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float factor = power_of_two(earlier_maxima_[half] - origin_for(maxima_[half]));
      totals_[half] *= factor;
#pragma unroll
      for (int n = 0; n < kHeadDim / 4; ++n) acc_.values[value_index(half, n)] *= factor;
    }
    ptx::fence_operand(acc_);
  }

  /// Turns the scores into weights. In one stretch of code, the additions and roundings fill the
  /// gaps between the exponentials.
  __device__ __forceinline__ void weigh() {
    const float origins[2] = {origin_for(maxima_[0]), origin_for(maxima_[1])};
#pragma unroll
    for (int i = 0; i < kHopperKeys / 4; ++i) {
      const float first = power_of_two(fmaf(scores_.values[2 * i], scale_, -origins[i % 2]));
      const float second = power_of_two(fmaf(scores_.values[2 * i + 1], scale_, -origins[i % 2]));
      totals_[i % 2] += first + second;
      weights_.pairs[i] = round_pair<kType>(first, second);
    }
    weights_.fence();
  }

  /// Sends out this warp's rows, without waiting for any other warp.
  __device__ __forceinline__ void write(Position first, const float (&totals)[2]) {
    auto& results = shared_.results[warp_];
    const float normalizers[2] = {normalizer_for(quad_sum(totals[0])),
                                  normalizer_for(quad_sum(totals[1]))};
    ptx::tma_store_wait<0>();
    __syncwarp();
#pragma unroll
    for (int square = 0; square < kHeadDim / 16; ++square) {
      std::uint32_t pairs[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float* pair = &acc_.values[8 * square + 2 * i];
        pairs[i] = round_pair<kType>(pair[0] * normalizers[i % 2], pair[1] * normalizers[i % 2]);
      }
      ptx::stmatrix(results.slabs[square / 4].chunk(ptx::lane_index() % 16,
                                                    square % 4 * 2 + ptx::lane_index() / 16),
                    pairs);
    }
    ptx::fence_proxy_async();
    __syncwarp();
    first.index += warp_ * kHopperWarpRows;
    if (ptx::elect_one()) results.store(arguments_.out, first);
    __syncwarp();  // Or ptxas takes the loop for divergent, and forgoes its uniform registers.
  }

  const HopperArguments& arguments_;
  SharedMemory<kHeadDim>& shared_;
  const int warp_;
  const float scale_;  ///< Times log2(e), for exp2.

  typename SharedMemory<kHeadDim>::QueryRing::Cursor query_cursor_;
  KeyCursor cursor_;
  KeyCursor keys_at_;
  Tile tile_;
  int first_key_ = 0;  ///< Of the block whose scores were started last.

  ptx::Accumulators<kHopperKeys> scores_{};
  Weights<kHopperKeys> weights_;
  ptx::Accumulators<kHeadDim> acc_{};
  float maxima_[2] = {};  ///< Scaled, and up to kHeadroom below the true maximum.
  float totals_[2] = {};  ///< Of this thread's weights.
  float earlier_maxima_[2] = {};
  bool grew_ = false;  ///< Whether any of the warp's maxima has just changed.
};

#endif  // GRIFFIN_HOPPER_CODE

template <DType kType, int kHeadDim>
__global__ void __launch_bounds__(kThreads, 1)
    hopper_attention([[maybe_unused]] const __grid_constant__ HopperArguments arguments) {
#if GRIFFIN_HOPPER_CODE
  extern __shared__ __align__(1024) std::byte memory[];
  auto& shared = *reinterpret_cast<SharedMemory<kHeadDim>*>(memory);
  const int warp = ptx::warp_index();
  if (threadIdx.x == 0) {
    ptx::prefetch_tensor_map(arguments.q);
    ptx::prefetch_tensor_map(arguments.k);
    ptx::prefetch_tensor_map(arguments.v);
    ptx::prefetch_tensor_map(arguments.out);
    shared.queries.initialize(kConsumerWarps, 1);
    shared.keys.initialize(kConsumerWarps, 1);
    for (ptx::MBarrier& read : shared.tile_read)
      read.initialize(kConsumerWarps * ptx::kWarpThreads);
  }
  ptx::cluster_sync_after_init();
  ptx::pdl_wait_then_launch_dependents();

  if (warp < ptx::kWarpgroupWarps) {
    ptx::setmaxnreg_dec<kProducerRegisters>();
    if (warp == 0 && ptx::elect_one()) produce(arguments, shared);
  } else {
    ptx::setmaxnreg_inc<kConsumerRegisters>();
    Consumer<kType, kHeadDim>(arguments, shared, warp - ptx::kWarpgroupWarps).run();
  }
#else
  __trap();
#endif
}

template <DType kType>
HopperKernel with_head_dim(int head_dim) {
  if (head_dim == 64) return {hopper_attention<kType, 64>, kThreads, sizeof(SharedMemory<64>)};
  return {hopper_attention<kType, 128>, kThreads, sizeof(SharedMemory<128>)};
}

}  // namespace

HopperKernel find_hopper_kernel(DType dtype, int head_dim) {
  return core::dispatch(kOperation, core::kHalfTypes, dtype, [&]<DType kType>(core::Tag<kType>) {
    return with_head_dim<kType>(head_dim);
  });
}

}  // namespace griffin::nn::attend
