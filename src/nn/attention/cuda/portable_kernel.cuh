/// FlashAttention-2 (Dao, 2023) for any GPU from sm_80 up, in at most 99 KiB of shared memory, with
/// GQA packing, and split-KV as in Flash-Decoding (Dao et al., 2023).
///
/// A block owns a tile of the rows that share a KV head, and one split of its keys. Its warps
/// divide the rows: four in prefill, and one in decoding. All threads load by cp.async: the next K
/// during the softmax and P·V, and the next V during Q·Kᵀ. With several splits, merge_kernel.cu
/// follows.
///
/// `Products` supplies the two GEMMs, for a warp's rows:
///   add_scores(scores, queries, keys), add_values(acc, weights, values), and
///   acc_column(i), the column of a head that accumulator i stands for.
#pragma once

#include "core/cuda/ptx/mma.cuh"
#include "nn/attention/cuda/fragments.cuh"
#include "nn/attention/cuda/ragged_tiles.cuh"
#include "nn/attention/cuda/split_results.cuh"

namespace griffin::nn::attend {

/// Rows in shared memory, in chunks of 16 bytes. Chunk c lies at c ^ (row % 8), so that the same
/// chunk of eight rows covers all banks.
template <int kChunks>
struct SharedRows {
  uint4* chunks;

  /// Constant parts go in the offsets, so that only a few swizzled addresses are ever computed.
  /// `row_offset` is a multiple of 8.
  __device__ uint4& at(unsigned row, unsigned chunk, int row_offset = 0,
                       int chunk_offset = 0) const {
    return chunks[row * kChunks + ((chunk + chunk_offset % 8) ^ row % 8) +
                  (row_offset * kChunks + chunk_offset / 8 * 8)];
  }

  __device__ SharedRows from(int row) const { return {chunks + row * kChunks}; }
};

template <DType kDType, int kHeadDim, bool kDecoding>
struct PortableLayout {
  static constexpr DType kType = kDType;
  static constexpr bool kIsDecoding = kDecoding;
  static constexpr PortableTile kTile = portable_tile(kType, kHeadDim, kDecoding);
  static constexpr int kThreads = kTile.warps * ptx::kWarpThreads;
  static constexpr int kRows = kTile.rows();
  static constexpr int kKeys = kTile.keys;
  static constexpr int kStrips = kTile.warp_rows / kMmaRows;
  static constexpr int kChunkElements = sizeof(uint4) / element_size(kType);
  static constexpr int kChunks = kHeadDim / kChunkElements;

  using Tile = SharedRows<kChunks>;
  using Scores = float[kStrips][kKeys / 2];
  using Output = float[kStrips][kHeadDim / 2];

  struct Memory {
    uint4 queries[kRows * kChunks];
    uint4 keys[kKeys * kChunks];
    uint4 values[kKeys * kChunks];
    /// For each value: the start of the last block of keys in which a mask let some row see it.
    int seen_in[kKeys];
  };
  static_assert(sizeof(Memory) == kTile.shared_bytes());
};

/// Starts a group of copies into kCount rows, with zeros from row `count` and column `head_dim` on.
template <class Layout, int kCount, bool kUnrolled = true, class RowAt>
__device__ __forceinline__ void start_copies(typename Layout::Tile rows, int count, int head_dim,
                                             RowAt row_at) {
  constexpr int kAcross = std::min(Layout::kChunks, Layout::kThreads);
  constexpr int kDown = Layout::kThreads / kAcross;
  const int own_row = threadIdx.x / kAcross;
#pragma unroll(kUnrolled ? kCount / kDown : 1)
  for (int step = 0; step < kCount / kDown; ++step) {
    const int row = own_row + step * kDown;
    const std::byte* source = row_at(own_row, step * kDown);
#pragma unroll
    for (int left = 0; left < Layout::kChunks; left += kAcross) {
      const int chunk = left + threadIdx.x % kAcross;
      const bool exists = row < count && chunk * Layout::kChunkElements < head_dim;
      ptx::cp_async(rows.at(own_row + step * kDown % 8, chunk, step * kDown / 8 * 8),
                    source + chunk * sizeof(uint4), exists);
    }
  }
  ptx::cp_async_commit();
}

/// Waits until all but the block's last group of copies are in.
__device__ __forceinline__ void finish_older_copies() {
  ptx::cp_async_wait<1>();
  __syncthreads();
}

template <DType kType>
__device__ __forceinline__ float read_mask(const std::byte* element, DType dtype) {
  if (dtype == DType::boolean) return *element == std::byte{0} ? kHidden : 0;
  if (kType == DType::float32 || dtype == DType::float32) {
    return *reinterpret_cast<const float*>(element);
  }
  return float(*reinterpret_cast<const core::cuda::Element<kType>*>(element));
}

template <class Layout, class Products>
class PortableBlock {
 public:
  using Tile = typename Layout::Tile;

  __device__ __forceinline__ PortableBlock(const SplitArguments& arguments,
                                           typename Layout::Memory& memory)
      : arguments_(arguments),
        problem_(arguments.problem),
        queries_{memory.queries},
        keys_{memory.keys},
        values_{memory.values},
        seen_in_(memory.seen_in) {}

  __device__ __forceinline__ void run() {
    if (!find_tile()) return;
    // Splits share the keys that are in use, however long the cache is.
    const int tile_begin = key_begin(0);
    const int tile_end = key_end(row_count_ - 1);
    const int splits = arguments_.splits;
    const int share = ((tile_end - tile_begin + kKeys - 1) / kKeys + splits - 1) / splits * kKeys;
    const int begin = tile_begin + place_.split * share;
    const int end = min(begin + share, tile_end);
    const int all_see_from = key_begin(row_count_ - 1);
    const int all_see_until = key_end(0);
    const int head_dim = problem_.shape.head_dim;
    const int value_dim = problem_.shape.value_dim;

    const std::byte* const first_query = problem_.q[problem_.query_row(sequence_, 0, 0)];
    start_copies<Layout, Layout::kRows>(queries_, begin < end ? row_count_ : 0, head_dim,
                                        [&](int own_row, int offset) {
                                          const Position query = position(own_row + offset);
                                          return first_query + query.head * problem_.q.head_stride +
                                                 query.index * problem_.q.stride;
                                        });
    start_block(keys_, problem_.k, head_dim, begin, end);
    start_block(values_, problem_.v, value_dim, begin, end);
    for (int key = threadIdx.x; key < kKeys; key += Layout::kThreads) seen_in_[key] = -1;

    typename Layout::Output acc = {};
    float maxima[kOwnRows];
    float totals[kOwnRows] = {};
#pragma unroll
    for (int own = 0; own < kOwnRows; ++own) maxima[own] = kHidden;

#pragma unroll 1
    for (int first_key = begin; first_key < end; first_key += kKeys) {
      typename Layout::Scores scores = {};
      finish_older_copies();
      Products::add_scores(scores, queries_.from(warp_row()), keys_);
      __syncthreads();
      start_block(keys_, problem_.k, head_dim, first_key + kKeys, end);

      scale(scores);
      if (first_key < all_see_from) hide_before_window(scores, first_key);
      if (problem_.mask.exists() || first_key + kKeys > all_see_until) hide(scores, first_key);
#pragma unroll
      for (int own = 0; own < kOwnRows; ++own) {
        weigh(scores[own / 2], acc[own / 2], own % 2, maxima[own], totals[own]);
      }

      finish_older_copies();
      if (problem_.mask.exists()) clear_unseen_values(first_key);
      Products::add_values(acc, scores, values_);
      __syncthreads();
      start_block(values_, problem_.v, value_dim, first_key + kKeys, end);
    }
    ptx::cp_async_wait<0>();
    cuda::pdl_launch_dependents();
#pragma unroll
    for (int own = 0; own < kOwnRows; ++own) {
      write(acc[own / 2], own, maxima[own], quad_sum(totals[own]));
    }
  }

 private:
  static constexpr int kKeys = Layout::kKeys;
  static constexpr int kOwnRows = 2 * Layout::kStrips;

  static __device__ int warp_row() {
    return threadIdx.x / ptx::kWarpThreads * Layout::kStrips * kMmaRows;
  }
  static __device__ int tile_row(int own) { return warp_row() + 8 * own + quad_index(); }

  /// Returns whether the block has any rows.
  __device__ __forceinline__ bool find_tile() {
    place_ = place_in_grid(arguments_, Layout::kRows);
    cuda::compute_now(place_.batch, place_.kv_head, place_.first_row, place_.split);
    if (!arguments_.holds_next) cuda::pdl_launch_dependents();
    cuda::pdl_wait();
    if (!Layout::kIsDecoding && problem_.is_ragged()) {
      // The grid has one tile for each KV head of a made-up sequence, whose index is the rank.
      const RaggedTiles::Tile tile = RaggedTiles().find<Layout::kRows>(
          problem_, arguments_.served, problem_.shape.group(), place_.batch);
      if (tile.batch == problem_.shape.batch) return false;
      place_.batch = tile.batch;
      place_.first_row = tile.index * Layout::kRows;
    }
    sequence_ = problem_.sequence(place_.batch);
    row_count_ = rows_in_tile(arguments_, sequence_, place_, Layout::kRows);
    return row_count_ > 0;
  }

  __device__ Position position(int row) const {
    return problem_.group_row(place_.batch, place_.kv_head, place_.first_row + row);
  }
  __device__ int key_begin(int row) const {
    return problem_.key_begin(position(row).index, sequence_);
  }
  __device__ int key_end(int row) const { return problem_.key_end(position(row).index, sequence_); }

  __device__ __forceinline__ void start_block(Tile rows, const InputRows& source, int width,
                                              int first_key, int end) const {
    if (problem_.is_paged()) return start_paged_block(rows, source, width, first_key, end);
    start_copies<Layout, kKeys>(rows, end - first_key, width, [&](int own_row, int offset) {
      return source[problem_.query_row(sequence_, place_.kv_head, first_key + own_row)] +
             offset * source.stride;
    });
  }

  /// Each lane looks up a key or two in the block table, for its whole warp.
  __device__ __forceinline__ void start_paged_block(Tile rows, const InputRows& source, int width,
                                                    int first_key, int end) const {
    const auto look_up = [&](int key) {
      return reinterpret_cast<std::uintptr_t>(
          source[key < end ? problem_.key_row(sequence_, place_.kv_head, key) : Position{}]);
    };
    const std::uintptr_t first = look_up(first_key + ptx::lane_index());
    const std::uintptr_t second =
        kKeys > ptx::kWarpThreads ? look_up(first_key + ptx::kWarpThreads + ptx::lane_index()) : 0;
    start_copies<Layout, kKeys, false>(rows, end - first_key, width, [&](int own_row, int offset) {
      return reinterpret_cast<const std::byte*>(
          __shfl_sync(~0U, offset < ptx::kWarpThreads ? first : second, own_row + offset));
    });
  }

  __device__ __forceinline__ void scale(typename Layout::Scores& scores) const {
#pragma unroll
    for (int i = 0; i < Layout::kStrips * kKeys / 2; ++i) {
      scores[i / (kKeys / 2)][i % (kKeys / 2)] *= problem_.scale;
    }
    if (problem_.softcap == 0) return;
#pragma unroll
    for (auto& strip : scores) cap(strip, problem_.softcap);
  }

  __device__ __forceinline__ void hide_before_window(typename Layout::Scores& scores,
                                                     int first_key) const {
#pragma unroll
    for (int own = 0; own < kOwnRows; ++own) {
      hide_before(scores[own / 2], own % 2, key_begin(tile_row(own)) - first_key);
    }
  }

  __device__ __forceinline__ void hide(typename Layout::Scores& scores, int first_key) const {
    const Mask& mask = problem_.mask;
#pragma unroll
    for (int own = 0; own < kOwnRows; ++own) {
      const Position at = position(tile_row(own));
      const int end = tile_row(own) < row_count_ ? problem_.key_end(at.index, sequence_) : 0;
      hide_from(scores[own / 2], own % 2, end - first_key);
      if (!mask.exists()) continue;
      const int own_key = first_key + 2 * quad_lane();
      const std::byte* elements = mask.rows[at] + own_key * mask.key_stride;
#pragma unroll
      for (int n = 0; n < kKeys / 4; ++n) {
        const int i = value_index(own % 2, n);
        float bias = kHidden;
        if (own_key + column_of(i) < end) {
          bias = read_mask<Layout::kType>(elements + column_of(i) * mask.key_stride, mask.dtype);
        }
        // A hidden key may hold NaN, which adding would keep.
        scores[own / 2][i] = bias == kHidden ? kHidden : scores[own / 2][i] + bias;
        if (bias != kHidden) atomicMax(&seen_in_[2 * quad_lane() + column_of(i)], first_key);
      }
    }
  }

  /// Zeroes the values that the mask hides from every row, since 0 x NaN would be NaN.
  __device__ __forceinline__ void clear_unseen_values(int first_key) const {
#pragma unroll 1
    for (int i = threadIdx.x; i < kKeys * Layout::kChunks; i += Layout::kThreads) {
      if (seen_in_[i / Layout::kChunks] != first_key) values_.chunks[i] = {};
    }
    __syncthreads();
  }

  /// The online softmax: turns a row's scores into weights, and rescales its accumulators.
  template <int kScores, int kAccumulators>
  static __device__ __forceinline__ void weigh(float (&scores)[kScores],
                                               float (&acc)[kAccumulators], int half,
                                               float& maximum, float& total) {
    const float largest = fmaxf(maximum, row_maximum(scores, half));
    const float origin = origin_for(largest);
    const float factor = power_of_two((maximum - origin) * kLog2E);
    maximum = largest;
    total *= factor;
#pragma unroll
    for (int n = 0; n < kScores / 2; ++n) {
      float& score = scores[value_index(half, n)];
      // Subtracting first keeps a mask of -1e38 from overflowing.
      score = power_of_two((score - origin) * kLog2E);
      total += score;
    }
#pragma unroll
    for (int n = 0; n < kAccumulators / 2; ++n) acc[value_index(half, n)] *= factor;
  }

  template <int kAccumulators>
  __device__ __forceinline__ void write(const float (&acc)[kAccumulators], int own, float maximum,
                                        float total) const {
    if (tile_row(own) >= row_count_) return;
    const RowResult<Layout::kType> result(arguments_, sequence_, position(tile_row(own)),
                                          place_.split);
    result.write(maximum, total, quad_lane() == 0, [&](auto write_pair) {
#pragma unroll
      for (int i = own % 2 * 2; i < kAccumulators; i += 4) {
        const int column = Products::acc_column(i);
        if (column < problem_.shape.value_dim) write_pair(column, acc[i], acc[i + 1]);
      }
    });
  }

  const SplitArguments& arguments_;
  const Problem& problem_;
  const Tile queries_;
  const Tile keys_;
  const Tile values_;
  int* const seen_in_;
  TilePlace place_;
  Sequence sequence_;
  int row_count_;
};

template <class Layout, template <class> class Products>
__global__ void __launch_bounds__(Layout::kThreads)
    portable_attention(const __grid_constant__ SplitArguments arguments) {
  extern __shared__ __align__(128) std::byte portable_memory[];
  PortableBlock<Layout, Products<Layout>>(
      arguments, *reinterpret_cast<typename Layout::Memory*>(portable_memory))
      .run();
}

template <DType kType, template <class> class Products, int kHeadDim = 64>
SplitKernel find_portable_kernel(int head_dim, bool decoding) {
  if constexpr (kHeadDim < kLargestHeadDim) {
    if (head_dim > kHeadDim)
      return find_portable_kernel<kType, Products, 2 * kHeadDim>(head_dim, decoding);
  }
  return decoding ? portable_attention<PortableLayout<kType, kHeadDim, true>, Products>
                  : portable_attention<PortableLayout<kType, kHeadDim, false>, Products>;
}

}  // namespace griffin::nn::attend
