/// The shared memory of Hopper's attention, and the warps that fill it. Use the producer only under
/// `#if GRIFFIN_HOPPER_CODE`.
#pragma once

#include "nn/attention/cuda/hopper_products.cuh"
#include "nn/attention/cuda/ragged_tiles.cuh"
#include "nn/common/cuda/ring.cuh"

namespace griffin::nn::attend {

inline constexpr int kConsumerWarps = kHopperRows / kHopperWarpRows;

/// A tile of queries, as the producer describes it to the consumers.
struct QueryTile {
  Position first;  ///< In q and out.
  int rows;        ///< Those to write, from the first on.
  int first_key;   ///< Of its first block.
  int key_end;     ///< Of its last query.
  int length;      ///< Of its sequence.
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
  static constexpr bool kIsGeneral = kHopperTiles[kIndex].is_general;
  static constexpr bool kOverlapsTiles = kQueryStages > 1;
  static constexpr int kKeySlabs = slabs_for(kHeadDim);
  static constexpr int kValueSlabs = slabs_for(kValueDim);
  /// Wider results leave in two rounds.
  static constexpr int kResultSlabs = std::min(kValueSlabs, 2);

  using QueryRing = hopper::Ring<HeadTile<kHopperRows, kKeySlabs>, kQueryStages>;
  /// Keys and values share it, in the order of their use.
  using KeyRing = hopper::Ring<HeadTile<kKeys, kKeySlabs>, kHopperTiles[kIndex].key_stages>;

  struct SharedMemory {
    QueryRing queries;
    KeyRing keys;
    HeadTile<kHopperWarpRows, kResultSlabs> results[kConsumerWarps];
    QueryTile tiles[kQueryStages];
    ptx::MBarrier tile_read[kQueryStages];
    ptx::MBarrier short_values;
  };

  static_assert(kValueDim <= kHeadDim && sizeof(SharedMemory) <= 227 << 10);
};

/// One loads queries and keys, and the other values: a paged cache takes more TMA loads than one
/// warp can issue.
inline constexpr int kProducerWarps = 2;

/// Each whole warp follows the tiles. One lane issues each load, or one for each of its pieces.
template <class L>
class Producer {
 public:
  __device__ Producer(const HopperArguments& arguments, typename L::SharedMemory& shared, int warp)
      : arguments_(arguments),
        problem_(arguments.problem),
        shared_(shared),
        loads_values_(warp == 1) {}

  __device__ __forceinline__ void run() {
    Position next = take_tile();
    do {
      // In a ragged batch a block may get no tile. Its consumers are then given an empty one.
      const Position first = next;
      const Sequence sequence = exists(first) ? problem_.sequence(first.batch) : Sequence{};
      next = take_tile();
      const QueryTile tile = describe(sequence, first, !exists(next));
      if (!loads_values_) load_queries(tile);

      // A block's values are used a step after its keys, so they are loaded after the next keys.
      const int kv_head = first.head / problem_.shape.group();
      int key = tile.first_key;
      do {
        const KeyBlock block = locate(sequence, kv_head, key);
        if (!loads_values_) load_keys(block);
        key_cursor_.advance();
        if (due_.rows >= 0) pass_due_values();
        due_ = block;
      } while ((key += L::kKeys) < tile.key_end);
      if (!L::kOverlapsTiles || !exists(next)) pass_due_values();
    } while (exists(next));
    if (loads_values_ && ptx::elect_one()) shared_.keys.drain(key_cursor_);
  }

 private:
  /// Rows of keys or values. Each lane has the position of its own piece.
  struct KeyBlock {
    Position piece;
    int rows = -1;  ///< Those that the sequence has, if this is a block at all.
  };

  [[nodiscard]] __device__ bool exists(Position tile) const {
    return tile.batch < problem_.shape.batch;
  }

  /// The first query of this block's next tile, within its sequence.
  __device__ __forceinline__ Position take_tile() {
    const TileOrder& order = arguments_.order;
    const int heads = problem_.shape.heads;
    const TileOrder::Tile tile = order.take(blockIdx.x, turn_);
    if (tile.head >= order.heads) return {problem_.shape.batch, 0, 0};
    if (!problem_.is_ragged()) {
      return {tile.head / heads, tile.head % heads, tile.index * kHopperRows};
    }
    const RaggedTiles::Tile found =
        ragged_.find<kHopperRows>(problem_, arguments_.served, 1, order.tiles - 1 - tile.index);
    return {found.batch, tile.head, found.folded_index() * kHopperRows};
  }

  __device__ __forceinline__ QueryTile describe(const Sequence& sequence, Position first,
                                                bool is_last) const {
    const int position = problem_.position_of(first.index, sequence);
    const int reach = problem_.causal ? 1 : problem_.window;
    const int rows = min(sequence.queries - first.index, kHopperRows);
    return {.first = problem_.query_row(sequence, first.head, first.index),
            // A dense sequence ends with its tensor, where TMA stops by itself.
            .rows = problem_.is_ragged() ? rows : (rows + kHopperWarpRows - 1) & -kHopperWarpRows,
            .first_key = problem_.key_begin(first.index, sequence) / L::kKeys * L::kKeys,
            .key_end = problem_.key_end(first.index + rows - 1, sequence),
            .length = sequence.length,
            .first_begin = max(position - problem_.window + 1, -kHopperRows),
            .first_end = min(position, sequence.length - reach) + reach,
            .is_last = is_last};
  }

  __device__ __forceinline__ KeyBlock locate(const Sequence& sequence, int kv_head, int key) const {
    const int rows = min(max(sequence.length - key, 0), L::kKeys);
    // A lane with no piece still reads an entry of the block table that exists.
    const int own_key = min(key + ptx::lane_index() * arguments_.piece_keys, sequence.length - 1);
    return {problem_.key_row(sequence, kv_head, max(own_key, 0)), rows};
  }

  /// Starts the copies of the first `rows` of a tile, and tells `full` to expect them. The rest of
  /// it keeps whatever it held.
  template <int kSlabs, int kRows, int kRoom>
  static __device__ __forceinline__ void start_copies(HeadTile<kRows, kRoom>& tile,
                                                      const HeadMaps& maps, Position piece,
                                                      int rows, int piece_rows, bool is_whole,
                                                      ptx::MBarrier& full) {
    const int top = ptx::lane_index() * piece_rows;
    const int pieces = __popc(__ballot_sync(~0U, top < rows));
    if (ptx::lane_index() == 0) {
      full.arrive_expect_tx(pieces * piece_rows * kSlabs * kSlabColumns * 2);
    }
    __syncwarp();
    if (top < (is_whole ? 1 : rows)) {
      tile.template load<kSlabs>(is_whole ? maps.whole : maps.piece, piece, top, full);
    }
    __syncwarp();
  }

  template <int kSlabs>
  __device__ __forceinline__ void start_block(const HeadMaps& maps, const KeyBlock& block,
                                              ptx::MBarrier& full) {
    start_copies<kSlabs>(shared_.keys[key_cursor_], maps, block.piece, block.rows,
                         arguments_.piece_keys, block.rows == L::kKeys && !problem_.is_paged(),
                         full);
  }

  __device__ __forceinline__ void load_queries(const QueryTile& tile) {
    shared_.tile_read[query_cursor_.index].wait_or_trap(query_cursor_.phase ^ 1);
    if (ptx::lane_index() == 0) shared_.tiles[query_cursor_.index] = tile;
    Position piece = tile.first;
    piece.index += ptx::lane_index() * kHopperWarpRows;
    start_copies<L::kKeySlabs>(shared_.queries[query_cursor_], arguments_.q, piece, tile.rows,
                               kHopperWarpRows, tile.rows == kHopperRows,
                               shared_.queries.wait_empty(query_cursor_));
    query_cursor_.advance();
  }

  __device__ __forceinline__ void load_keys(const KeyBlock& block) {
    start_block<L::kKeySlabs>(arguments_.k, block, shared_.keys.wait_empty(key_cursor_));
  }

  __device__ __forceinline__ void pass_due_values() {
    if (loads_values_) load_due_values();
    key_cursor_.advance();
    due_ = {};
  }

  /// Rows past the sequence's end may hold NaN, which a weight of zero would not remove. So they
  /// are cleared before the consumers get the block.
  __device__ __forceinline__ void load_due_values() {
    ptx::MBarrier& full = shared_.keys.wait_empty(key_cursor_);
    auto& values = shared_.keys[key_cursor_];
    bool loads_too_much = false;
    if (due_.rows < L::kKeys) {
      values.clear(due_.rows, L::kKeys);
      // Past the end of a tensor, TMA reads zeros.
      loads_too_much = (problem_.is_ragged() || problem_.key_lengths.data != nullptr) &&
                       !__any_sync(~0U, ptx::lane_index() * arguments_.piece_keys == due_.rows);
    }
    start_block<L::kValueSlabs>(arguments_.v, due_, loads_too_much ? shared_.short_values : full);
    if (loads_too_much) {
      shared_.short_values.wait_or_trap(short_phase_);
      short_phase_ ^= 1;
      values.clear(due_.rows, min(due_.rows + arguments_.piece_keys, L::kKeys));
      if (ptx::lane_index() == 0) full.arrive();
    }
  }

  const HopperArguments& arguments_;
  const Problem& problem_;
  typename L::SharedMemory& shared_;
  const bool loads_values_;
  typename L::QueryRing::Cursor query_cursor_;
  typename L::KeyRing::Cursor key_cursor_;
  int turn_ = 0;
  RaggedTiles ragged_;
  KeyBlock due_;  ///< The block whose values have yet to be loaded.
  int short_phase_ = 0;
};

}  // namespace griffin::nn::attend
