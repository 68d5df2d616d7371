// Prefill on Hopper: FlashAttention-3 (Shah et al., 2024), persistent and warp-specialised, on TMA
// and wgmma, with its overlap of softmax and GEMMs within a warpgroup.
//
// Producers (hopper_producer.cuh) stream Q, K and V into rings. Two consumer warpgroups own
// 64 queries each. In a step, one starts S = Q·Kᵀ for a block of keys, and O += P·V for the block
// before. It finds S's row maxima while P·V runs, and the exponentials while the other warpgroup's
// wgmmas do. Steps run on from one tile of queries into the next, so the pipeline fills and drains
// once a launch. Here S is `scores`, P is `weights`, O is `acc`, and P's row sums are `totals`.
//
// Keys go forwards in aligned blocks, from the first that a tile's window reaches to its last.
#include "core/cuda/ptx/mma.cuh"
#include "core/cuda/ptx/pdl.cuh"
#include "nn/attention/cuda/fragments.cuh"
#include "nn/attention/cuda/hopper_producer.cuh"

namespace griffin::nn::attend {
namespace {

constexpr int kThreads = (ptx::kWarpgroupWarps + kConsumerWarps) * ptx::kWarpThreads;

#if GRIFFIN_HOPPER_CODE

/// Three warpgroups start with 168 registers a thread, and the producer's gives most away. It keeps
/// more where its loads have many slabs.
template <class L>
constexpr int kProducerRegisters = L::kKeySlabs > 2 ? 56 : 40;
template <class L>
constexpr int kConsumerRegisters = (3 * 168 - kProducerRegisters<L>) / 2;

template <DType kType, class L>
class Consumer {
 public:
  __device__ Consumer(const HopperArguments& arguments, typename L::SharedMemory& shared, int warp)
      : arguments_(arguments),
        shared_(shared),
        warp_(warp),
        scale_((has_softcap() ? 2 * arguments.problem.softcap : arguments.problem.scale) * kLog2E) {
  }

  __device__ __forceinline__ void run() {
    start_pipeline();
    while (true) {
      bool has_acc = false;
#pragma unroll 1
      for (;; has_acc = true) {
#pragma unroll 1
        for (; next_block_is_plain(); has_acc = true) step<Block::plain>(has_acc);
        if (!has_more_keys()) break;
        step<Block::masked>(has_acc);
      }
      const Position finished = tile_.first;
      const int rows = tile_.rows;
      const float totals[2] = {totals_[0], totals_[1]};
      query_cursor_.advance();
      if (!L::kOverlapsTiles || tile_.is_last) {
        start_values(has_acc);
        finish_values<true>();
        write(finished, rows, totals);
        if (L::kOverlapsTiles || tile_.is_last) break;
        start_pipeline();
        continue;
      }
      open_tile();
      start_next_scores();
      start_values(has_acc);
      finish_scores<1>();
      update_maxima<Block::first>();
      finish_values<false>();
      totals_[0] = totals_[1] = 0;
      weigh();
      write(finished, rows, totals);
    }
    ptx::tma_store_wait<0>();
  }

 private:
  using KeyCursor = typename L::KeyRing::Cursor;
  static constexpr int kKeys = L::kKeys;

  /// Of a tile's keys. Most need no mask, and their loop is faster without the code for one.
  enum class Block : std::uint8_t { first, masked, plain };

  /// Lazy rescaling: P may reach 2 to this power before O is rescaled, which then is rare.
  static constexpr float kHeadroom = 8;

  [[nodiscard]] __device__ bool has_softcap() const {
    return L::kIsGeneral && arguments_.problem.softcap != 0;
  }
  [[nodiscard]] __device__ bool has_more_keys() const { return first_key_ + kKeys < tile_.key_end; }

  [[nodiscard]] __device__ bool next_block_is_plain() const {
    return first_key_ + kKeys >= plain_begin_ && first_key_ + 2 * kKeys <= plain_end_;
  }

  __device__ __forceinline__ void open_tile() {
    shared_.queries.wait_full(query_cursor_);
    tile_ = shared_.tiles[query_cursor_.index];
    shared_.tile_read[query_cursor_.index].arrive();
    // The shuffles tell the compiler that the whole warp takes the same branches.
    const auto uniform = [](int value) { return __shfl_sync(~0U, value, 0); };
    first_key_ = uniform(tile_.first_key) - kKeys;
    tile_.key_end = uniform(tile_.key_end);
    tile_.length = uniform(tile_.length);
    tile_.first_begin = uniform(tile_.first_begin);
    tile_.first_end = uniform(tile_.first_end);
    plain_begin_ = tile_.first_begin + kHopperRows - 1;
    plain_end_ = has_softcap() ? 0 : tile_.first_end;
    tile_.first_begin += warp_ * kHopperWarpRows;
    tile_.first_end = min(tile_.first_end + warp_ * kHopperWarpRows, tile_.length);
    tile_.is_last = __any_sync(~0U, tile_.is_last);
  }

  /// A tile's first step, with no earlier values to overlap.
  __device__ __forceinline__ void start_pipeline() {
    open_tile();
    shared_.keys.wait_full(cursor_);
    start_next_scores();
    finish_scores<0>();
    update_maxima<Block::first>();
    totals_[0] = totals_[1] = 0;
    weigh();
    shared_.keys.wait_full(cursor_);
  }

  template <Block kBlock>
  __device__ __forceinline__ void step(bool has_acc) {
    start_next_scores();
    start_values(has_acc);
    finish_scores<1>();
    update_maxima<kBlock>();
    finish_values<false>();
    if (grew_) rescale();
    // On a causal diagonal, half the warps see none of the later keys. For narrow heads, the extra
    // code costs more than it saves.
    if (kBlock == Block::masked && L::kHeadDim >= 128 && !L::kIsGeneral &&
        tile_.first_end + kHopperWarpRows - 1 <= first_key_ + kKeys / 2) {
      weigh<kKeys / 2>();
    } else {
      weigh();
    }
  }

  __device__ __forceinline__ void start_next_scores() {
    first_key_ += kKeys;
    keys_at_ = cursor_;
    cursor_.advance();
    start_qk<kType, L::kHeadDim>(scores_, shared_.queries[query_cursor_],
                                 warp_ / ptx::kWarpgroupWarps * ptx::kWgmmaM,
                                 shared_.keys[keys_at_]);
  }

  __device__ __forceinline__ void start_values(bool add) {
    start_pv<kType>(acc_, weights_, shared_.keys.wait_full(cursor_), add);
  }

  template <int kPending>
  __device__ __forceinline__ void finish_scores() {
    ptx::wgmma_wait<kPending>();
    ptx::fence_operand(scores_);
    shared_.keys.release(keys_at_);
    if (!has_more_keys()) shared_.queries.release(query_cursor_);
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

  /// cap·tanh(x) is cap - 2cap / (1 + e^2x). The softmax ignores the first term, and `scale_` has
  /// the factor. The hardware's tanh has too few bits for an exponent.
  __device__ __forceinline__ void cap_scores() {
    const float factor =
        __fdividef(2 * kLog2E * arguments_.problem.scale, arguments_.problem.softcap);
#pragma unroll
    for (int i = 0; i < kKeys / 2; ++i) {
      scores_.values[i] = cuda::reciprocal(-1 - power_of_two(scores_.values[i] * factor));
    }
  }

  __device__ __forceinline__ void hide_unseen_keys() {
    const int end = tile_.first_end - first_key_;
    if (end < kKeys) {
      const int length = tile_.length - first_key_;
      hide_from(scores_.values, 0, min(end + quad_index(), length));
      hide_from(scores_.values, 1, min(end + quad_index() + 8, length));
    }
    const int begin = tile_.first_begin - first_key_;
    if (L::kIsGeneral && begin + kHopperWarpRows > 1) {
      hide_before(scores_.values, 0, begin + quad_index());
      hide_before(scores_.values, 1, begin + quad_index() + 8);
    }
  }

  /// Brings the maxima up to the new scores.
  template <Block kBlock>
  __device__ __forceinline__ void update_maxima() {
    constexpr bool kOpensTile = kBlock == Block::first;
    if (kBlock != Block::plain) {
      if (has_softcap()) cap_scores();
      hide_unseen_keys();
    }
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
      for (int n = 0; n < L::kValueDim / 4; ++n) acc_.values[value_index(half, n)] *= factor;
    }
    ptx::fence_operand(acc_);
  }

  /// Turns the scores into weights. In one stretch of code, the additions and roundings fill the
  /// gaps between the exponentials.
  template <int kSeen = kKeys>
  __device__ __forceinline__ void weigh() {
    const float origins[2] = {origin_for(maxima_[0]), origin_for(maxima_[1])};
#pragma unroll
    for (int i = 0; i < kSeen / 4; ++i) {
      const float first = power_of_two(fmaf(scores_.values[2 * i], scale_, -origins[i % 2]));
      const float second = power_of_two(fmaf(scores_.values[2 * i + 1], scale_, -origins[i % 2]));
      totals_[i % 2] += first + second;
      weights_.pairs[i] = round_pair<kType>(first, second);
    }
#pragma unroll
    for (int i = kSeen / 4; i < kKeys / 4; ++i) weights_.pairs[i] = 0;
    weights_.fence();
  }

  /// Sends out this warp's rows, without waiting for any other warp.
  __device__ __forceinline__ void write(Position first, int rows, const float (&totals)[2]) {
    auto& results = shared_.results[warp_];
    const float normalizers[2] = {normalizer_for(quad_sum(totals[0])),
                                  normalizer_for(quad_sum(totals[1]))};
    first.index += warp_ * kHopperWarpRows;
    constexpr int kRound = L::kResultSlabs * kSlabColumns;
#pragma unroll
    for (int left = 0; left < L::kValueDim; left += kRound) {
      const int columns = std::min(L::kValueDim - left, int{kRound});
      ptx::tma_store_wait<0>();
      __syncwarp();
#pragma unroll
      for (int square = 0; square < kRound / 16; ++square) {
        if (16 * square >= columns) break;
        std::uint32_t pairs[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const float* pair = &acc_.values[left / 2 + 8 * square + 2 * i];
          pairs[i] = round_pair<kType>(pair[0] * normalizers[i % 2], pair[1] * normalizers[i % 2]);
        }
        ptx::stmatrix(results.slabs[square / 4].chunk(ptx::lane_index() % 16,
                                                      square % 4 * 2 + ptx::lane_index() / 16),
                      pairs);
      }
      ptx::fence_proxy_async();
      __syncwarp();
      if (ptx::elect_one()) {
        results.store(arguments_.out, first, rows - warp_ * kHopperWarpRows, left,
                      slabs_for(columns));
      }
      __syncwarp();  // Or ptxas takes the loop for divergent, and forgoes its uniform registers.
    }
  }

  const HopperArguments& arguments_;
  typename L::SharedMemory& shared_;
  const int warp_;
  const float scale_;  ///< Times log2(e), for exp2.

  typename L::QueryRing::Cursor query_cursor_;
  KeyCursor cursor_;
  KeyCursor keys_at_;
  QueryTile tile_;       ///< Its `first_begin` and `first_end` are of this warp's first query.
  int first_key_ = 0;    ///< Of the block whose scores were started last.
  int plain_begin_ = 0;  ///< The keys that all of the tile's queries see, uncapped.
  int plain_end_ = 0;

  ptx::Accumulators<kKeys> scores_{};
  Weights<kKeys> weights_;
  ptx::Accumulators<L::kValueDim> acc_{};
  float maxima_[2] = {};  ///< Scaled, and up to kHeadroom below the true maximum.
  float totals_[2] = {};  ///< Of this thread's weights.
  float earlier_maxima_[2] = {};
  bool grew_ = false;  ///< Whether any of the warp's maxima has just changed.
};

#endif  // GRIFFIN_HOPPER_CODE

template <DType kType, class L>
__global__ void __launch_bounds__(kThreads, 1)
    hopper_attention([[maybe_unused]] const __grid_constant__ HopperArguments arguments) {
#if GRIFFIN_HOPPER_CODE
  extern __shared__ __align__(1024) std::byte memory[];
  auto& shared = *reinterpret_cast<typename L::SharedMemory*>(memory);
  const int warp = ptx::warp_index();
  shared.queries.template initialize<kThreads / ptx::kWarpThreads>(warp, kConsumerWarps);
  shared.keys.template initialize<kThreads / ptx::kWarpThreads>(warp, kConsumerWarps);
  if (threadIdx.x == kThreads - 1) {
    shared.short_values.initialize(1);
    for (ptx::MBarrier& read : shared.tile_read)
      read.initialize(kConsumerWarps * ptx::kWarpThreads);
  } else if (threadIdx.x == kThreads - 1 - ptx::kWarpThreads) {
    for (const HeadMaps* maps : {&arguments.q, &arguments.k, &arguments.v, &arguments.out}) {
      ptx::prefetch_tensor_map(maps->whole);
      ptx::prefetch_tensor_map(maps->piece);
    }
  }
  ptx::cluster_sync_after_init();
  ptx::pdl_wait_then_launch_dependents();

  if (warp < ptx::kWarpgroupWarps) {
    ptx::setmaxnreg_dec<kProducerRegisters<L>>();
    if (warp < kProducerWarps) Producer<L>(arguments, shared, warp).run();
  } else {
    ptx::setmaxnreg_inc<kConsumerRegisters<L>>();
    Consumer<kType, L>(arguments, shared, warp - ptx::kWarpgroupWarps).run();
  }
#else
  __trap();
#endif
}

template <DType kType, int kIndex = 0>
HopperKernel with_tile(int tile) {
  if constexpr (kIndex + 1 < kHopperTiles.size()) {
    if (tile != kIndex) return with_tile<kType, kIndex + 1>(tile);
  }
  using L = HopperLayout<kIndex>;
  return {hopper_attention<kType, L>, kThreads, sizeof(typename L::SharedMemory)};
}

}  // namespace

HopperKernel find_hopper_kernel(DType dtype, int tile) {
  return core::dispatch(kOperation, core::kHalfTypes, dtype,
                        [&]<DType kType>(core::Tag<kType>) { return with_tile<kType>(tile); });
}

}  // namespace griffin::nn::attend
