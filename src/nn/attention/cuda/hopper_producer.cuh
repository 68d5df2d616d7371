/// The shared memory of Hopper's attention, and the warp that fills it. Use the producer only under
/// `#if GRIFFIN_HOPPER_CODE`.
#pragma once

#include "nn/attention/cuda/hopper_products.cuh"
#include "nn/attention/cuda/kernels.h"
#include "nn/common/cuda/ring.cuh"

namespace griffin::nn::attend {

inline constexpr int kConsumerWarps = kHopperRows / kHopperWarpRows;

/// A tile of queries, as the producer describes it to the consumers.
struct QueryTile {
  Position first;
  int first_key;  ///< Of its first block.
  int key_end;    ///< Of its last query.
  int length;     ///< Of its sequence.
  /// The keys that its first query sees, not clamped at 0. Each later query's lie one further on.
  int first_begin;
  int first_end;
  bool is_last;
};

/// All that follows from the choice of kHopperTiles[kIndex].
template <int kIndex>
struct HopperLayout {
  static constexpr int kHeadDim = kHopperTiles[kIndex].head_dim;
  static constexpr int kValueDim = kHopperTiles[kIndex].value_dim;
  static constexpr int kKeys = kHopperTiles[kIndex].keys;
  static constexpr int kQueryStages = kHopperTiles[kIndex].query_stages;
  static constexpr bool kOverlapsTiles = kQueryStages > 1;
  static constexpr int kValueSlabs = slabs_for(kValueDim);
  /// Wider results leave in two rounds.
  static constexpr int kResultSlabs = std::min(kValueSlabs, 2);

  using QueryRing = hopper::Ring<HeadTile<kHopperRows, slabs_for(kHeadDim)>, kQueryStages>;
  /// Keys and values share it, in the order of their use.
  using KeyRing =
      hopper::Ring<HeadTile<kKeys, slabs_for(kHeadDim)>, kHopperTiles[kIndex].key_stages>;

  struct SharedMemory {
    QueryRing queries;
    KeyRing keys;
    HeadTile<kHopperWarpRows, kResultSlabs> results[kConsumerWarps];
    QueryTile tiles[kQueryStages];
    ptx::MBarrier tile_read[kQueryStages];
    ptx::MBarrier ragged_values;
  };

  static_assert(kValueDim <= kHeadDim && sizeof(SharedMemory) <= 227 << 10);
};

/// The whole warp follows the tiles, and one lane issues the loads.
template <class L>
class Producer {
 public:
  __device__ Producer(const HopperArguments& arguments, typename L::SharedMemory& shared)
      : arguments_(arguments), problem_(arguments.problem), shared_(shared) {}

  __device__ __forceinline__ void run() {
    const TileOrder& order = arguments_.order;
    const int heads = problem_.shape.heads;
    int turn = 0;
    for (TileOrder::Tile next = order.take(blockIdx.x, turn); next.head < order.heads;) {
      const Position first{next.head / heads, next.head % heads, next.index * kHopperRows};
      next = order.take(blockIdx.x, turn);
      const QueryTile tile = describe(first, next.head >= order.heads);
      load_queries(tile);

      // A block's values are used a step after its keys, so they are loaded after the next keys.
      Position block{first.batch, first.head / problem_.shape.group(), tile.first_key};
      do {
        load_keys(block);
        load_due_values();
        due_ = block;
        due_rows_ = tile.length < problem_.shape.keys ? tile.length - block.index : L::kKeys;
        block.index += L::kKeys;
      } while (block.index < tile.key_end);
      if (!L::kOverlapsTiles || tile.is_last) load_due_values();
    }
    if (ptx::elect_one()) shared_.keys.drain(key_cursor_);
  }

 private:
  static constexpr int kValueBytes = L::kValueSlabs * sizeof(ptx::SwizzledTile<L::kKeys>);

  __device__ __forceinline__ QueryTile describe(Position first, bool is_last) const {
    const int length = problem_.key_length(first.batch);
    const int position = problem_.position_of(first.index, length);
    const int reach = problem_.causal ? 1 : problem_.window;
    const int last_query = min(first.index + kHopperRows, problem_.shape.queries) - 1;
    return {.first = first,
            .first_key = problem_.key_begin(first.index, length) / L::kKeys * L::kKeys,
            .key_end = problem_.key_end(last_query, length),
            .length = length,
            .first_begin = max(position - problem_.window + 1, -kHopperRows),
            .first_end = min(position, length - reach) + reach,
            .is_last = is_last};
  }

  __device__ __forceinline__ void load_queries(const QueryTile& tile) {
    if (ptx::elect_one()) {
      shared_.tile_read[query_cursor_.index].wait_or_trap(query_cursor_.phase ^ 1);
      shared_.tiles[query_cursor_.index] = tile;
      shared_.queries[query_cursor_].load(arguments_.q, tile.first,
                                          shared_.queries.acquire(query_cursor_));
    }
    __syncwarp();
    query_cursor_.advance();
  }

  __device__ __forceinline__ void load_keys(Position first) {
    if (ptx::elect_one()) {
      shared_.keys[key_cursor_].load(arguments_.k, first, shared_.keys.acquire(key_cursor_));
    }
    __syncwarp();
    key_cursor_.advance();
  }

  __device__ __forceinline__ void load_due_values() {
    if (due_.batch < 0) return;
    if (due_rows_ < L::kKeys) {
      load_ragged_values();
    } else if (ptx::elect_one()) {
      shared_.keys[key_cursor_].template load<L::kValueSlabs>(
          arguments_.v, due_, shared_.keys.acquire(key_cursor_, kValueBytes));
    }
    __syncwarp();
    key_cursor_.advance();
    due_.batch = -1;
  }

  /// The unused slots of a KV cache may hold NaN, which a weight of zero would not remove. So they
  /// are cleared before the consumers get the block.
  __device__ __forceinline__ void load_ragged_values() {
    auto& values = shared_.keys[key_cursor_];
    if (ptx::elect_one()) {
      shared_.keys.wait_empty(key_cursor_);
      shared_.ragged_values.arrive_expect_tx(kValueBytes);
      values.template load<L::kValueSlabs>(arguments_.v, due_, shared_.ragged_values);
    }
    __syncwarp();
    shared_.ragged_values.wait_or_trap(ragged_phase_);
    ragged_phase_ ^= 1;
    values.clear_from(max(due_rows_, 0));
    ptx::fence_proxy_async();
    __syncwarp();
    if (ptx::elect_one()) shared_.keys.commit(key_cursor_);
  }

  const HopperArguments& arguments_;
  const Problem& problem_;
  typename L::SharedMemory& shared_;
  typename L::QueryRing::Cursor query_cursor_;
  typename L::KeyRing::Cursor key_cursor_;
  Position due_{.batch = -1};  ///< The block whose values have yet to be loaded, if any.
  int due_rows_ = 0;           ///< Those of its rows that need no clearing.
  int ragged_phase_ = 0;
};

}  // namespace griffin::nn::attend
