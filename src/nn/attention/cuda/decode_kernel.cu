// Decoding in 16-bit types, and other calls with few queries: Flash-Decoding (Dao et al., 2023)
// with GQA packing, on mma.sync, for any GPU from sm_80 up.
//
// A block owns eight rows of a KV head. Its warps, and those of the other splits, take turns at
// steps of 16 or 32 keys, so a short cache is one round of loads. Each warp keeps its own online
// softmax, and the block merges them in shared memory. With several splits, merge_kernel.cu
// follows.
//
// K and V go straight from memory to registers, 16 bytes a lane. Those are not the columns that
// mma.sync assigns to the lane, which does no harm: Q and O are permuted in the same way. The
// second GEMM is transposed, Oᵀ = Vᵀ·Pᵀ, so that eight rows fill its accumulators.
#include "core/cuda/ptx/mma.cuh"
#include "nn/attention/cuda/fragments.cuh"
#include "nn/attention/cuda/split_results.cuh"

namespace griffin::nn::attend {
namespace {

constexpr int kChunkColumns = 8;

/// A warp's shared memory.
template <DType kType, int kHeadDim>
struct WarpMemory {
  union {
    uint4 queries[kHeadDim / 32][ptx::kWarpThreads];  ///< Each lane's own, to spare its registers.
    float4 acc[kDecodeRows][kHeadDim / 4 + 1];
  };
  float2 statistics[kDecodeRows];
  RowResult<kType> results[kDecodeRows];  ///< Only the first warp's are used.
};

template <DType kType, int kHeadDim>
class DecodeBlock {
 public:
  using Memory = WarpMemory<kType, kHeadDim>;

  __device__ __forceinline__ DecodeBlock(const SplitArguments& arguments, Memory* memory)
      : arguments_(arguments), problem_(arguments.problem), memory_(memory) {}

  /// A short call is mostly instructions, so all that needs no operand comes before the PDL wait.
  __device__ __forceinline__ void run() {
    TilePlace place = place_in_grid(arguments_, kDecodeRows);
    Position query = problem_.group_row(place.batch, place.kv_head, place.first_row + quad_index());
    key_columns_ = problem_.k[{0, place.kv_head, 0}] + quad_lane() * sizeof(uint4);
    value_columns_ = problem_.v[{0, place.kv_head, 0}] + quad_index() * sizeof(uint4);
    cuda::compute_now(query.head, query.index, place.split, key_columns_, value_columns_);
    if (!arguments_.holds_next) cuda::pdl_launch_dependents();
    const bool has_indices = problem_.is_ragged() || problem_.key_lengths.data != nullptr;
    if (has_indices && !problem_.indices_are_final) cuda::pdl_wait();
    sequence_ = problem_.sequence(place.batch);
    const int rows = rows_in_tile(arguments_, sequence_, place, kDecodeRows);
    if (rows <= 0) return cuda::pdl_wait();
    if (threadIdx.x < ptx::kWarpThreads && quad_lane() == 0) {
      memory_->results[quad_index()] = {arguments_, sequence_, query, place.split};
    }

    query.index = min(query.index, __shfl_sync(~0U, query.index, 4 * (rows - 1)));
    own_begin_ = problem_.key_begin(query.index, sequence_);
    own_end_ = problem_.key_end(query.index, sequence_);
    begin_ = __shfl_sync(~0U, own_begin_, 0);
    end_ = __shfl_sync(~0U, own_end_, ptx::kWarpThreads - 1);
    const int warps = blockDim.x / ptx::kWarpThreads;
    const int block_key = (begin_ & -kKeys) + place.split * warps * kKeys;
    const int busy_warps = begin_ < end_ ? min(warps, (end_ - block_key + kKeys - 1) / kKeys) : 0;
    const int warp = ptx::warp_index();
    if (warp < busy_warps) {
      attend(problem_.q[problem_.query_row(sequence_, query.head, query.index)],
             quad_index() < rows, block_key + warp * kKeys, arguments_.splits * warps * kKeys);
    }
    cuda::pdl_sync();
    __syncthreads();
    if (threadIdx.x % kDecodeRows < rows) merge_warps(threadIdx.x % kDecodeRows, busy_warps);
  }

 private:
  static constexpr DecodeTile kTile = decode_tile(kHeadDim);
  static constexpr int kKeys = kTile.keys;
  static constexpr int kStrips = kKeys / kDecodeStrip;
  /// Of each row, for a lane. A quad reads a key, and the eight quads a value.
  static constexpr int kKeyChunks = kHeadDim / (4 * kChunkColumns);
  static constexpr int kValueChunks = kHeadDim / (8 * kChunkColumns);
  static_assert(sizeof(Memory) == kTile.warp_bytes());

  /// Key j of a strip is at {batch, head, j + shift}.
  struct Strip {
    int batch;
    int shift;
  };

  using Strips = Strip[kStrips];
  /// Two for each 8 keys, of the row that is this lane's quad.
  using Scores = float[4 * kStrips];

  [[nodiscard]] __device__ Memory& own_memory() const {
    return memory_[threadIdx.x / ptx::kWarpThreads];
  }

  /// A key that no row sees may hold anything, so the nearest that one does is read in its place.
  [[nodiscard]] __device__ int nearest_seen(int key) const {
    return min(max(key, begin_), end_ - 1);
  }

  [[nodiscard]] __device__ bool has_key_chunk(int i) const {
    return (4 * i + quad_lane()) * kChunkColumns < problem_.shape.head_dim;
  }

  __device__ __forceinline__ void attend(const std::byte* query, bool has_query, int first_key,
                                         int stride) {
    Strips strips;
    locate(strips, first_key);
    query += quad_lane() * sizeof(uint4);
    cuda::compute_now(query);
    if (problem_.indices_are_final && !arguments_.holds_next) prefetch(strips, first_key);
    cuda::pdl_wait();
    load_keys(strips, first_key);
#pragma unroll
    for (int i = 0; i < kKeyChunks; ++i) {
      ptx::cp_async<ptx::Cache::l1>(own_memory().queries[i][ptx::lane_index()],
                                    query + 4 * i * sizeof(uint4), has_query && has_key_chunk(i));
    }
    ptx::cp_async_commit();
    load_values(strips, first_key);
    ptx::cp_async_wait<0>();
#pragma unroll 1
    while (true) {
      const int next_key = first_key + stride;
      const bool has_next = next_key < end_;
      if (has_next) locate(strips, next_key);
      Scores scores;
      find_scores(scores);
      if (has_next) load_keys(strips, next_key);
      weigh(scores, own_begin_ - first_key, own_end_ - first_key);
      add_values(scores);
      if (!has_next) break;
      load_values(strips, first_key = next_key);
    }
    share_results();
  }

  __device__ __forceinline__ void locate(Strips& strips, int first_key) const {
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) {
      const int key = nearest_seen(first_key + strip * kDecodeStrip);
      const Position row = problem_.key_row(sequence_, 0, key);
      strips[strip] = {row.batch, row.index - key};
    }
  }

  [[nodiscard]] __device__ __forceinline__ std::int64_t offset_of(const InputRows& rows,
                                                                  Strip strip, int key) const {
    return strip.batch * rows.batch_stride +
           std::int64_t{nearest_seen(key) + strip.shift} * static_cast<int>(rows.stride);
  }

  /// Into L2, where a key that is still being written can't go stale.
  __device__ __forceinline__ void prefetch(const Strips& strips, int first_key) const {
    constexpr int kLineColumns = 64;
    const int key = ptx::lane_index() % kKeys;
    const Strip strip = key < kDecodeStrip ? strips[0] : strips[kStrips - 1];
    const std::byte* keys = key_columns_ + offset_of(problem_.k, strip, first_key + key);
    const std::byte* values = value_columns_ + offset_of(problem_.v, strip, first_key + key);
#pragma unroll
    for (int column = 0; column < kHeadDim; column += kLineColumns) {
      if (column + kLineColumns <= problem_.shape.head_dim) ptx::prefetch_l2(keys + 2 * column);
      if (column + kLineColumns <= problem_.shape.value_dim) ptx::prefetch_l2(values + 2 * column);
    }
  }

  __device__ __forceinline__ void load_keys(const Strips& strips, int first_key) {
#pragma unroll
    for (int octet = 0; octet < 2 * kStrips; ++octet) {
      const std::byte* row = key_columns_ + offset_of(problem_.k, strips[octet / 2],
                                                      first_key + 8 * octet + quad_index());
#pragma unroll
      for (int i = 0; i < kKeyChunks; ++i) {
        ptx::ld_no_allocate(keys_[octet][i], row + 4 * i * sizeof(uint4), has_key_chunk(i));
      }
    }
  }

  /// A lane has the values of the keys that it has scores for.
  __device__ __forceinline__ void load_values(const Strips& strips, int first_key) {
#pragma unroll
    for (int n = 0; n < 4 * kStrips; ++n) {
      const std::byte* row =
          value_columns_ + offset_of(problem_.v, strips[n / 4], first_key + key_of(n));
#pragma unroll
      for (int i = 0; i < kValueChunks; ++i) {
        ptx::ld_no_allocate(values_[n][i], row + 8 * i * sizeof(uint4),
                            (8 * i + quad_index()) * kChunkColumns < problem_.shape.value_dim);
      }
    }
  }

  /// Of a lane's nth score.
  static __device__ int key_of(int n) { return n / 2 * 8 + 2 * quad_lane() + n % 2; }

  /// A's lower eight rows hold the second half of each chunk, so a score is the upper row of one
  /// product plus the lower row of another. That needs no registers of zeros.
  __device__ __forceinline__ void find_scores(Scores& scores) const {
    float upper[2 * kStrips][4] = {};
    float lower[2 * kStrips][4] = {};
#pragma unroll
    for (int i = 0; i < kKeyChunks; ++i) {
      const uint4 query = ptx::ld_shared(own_memory().queries[i][ptx::lane_index()]);
#pragma unroll
      for (int octet = 0; octet < 2 * kStrips; ++octet) {
        const uint4 key = keys_[octet][i];
        ptx::mma_sync<kType>(upper[octet], {query.x, query.z, query.y, query.w}, {key.x, key.y});
        ptx::mma_sync<kType>(lower[octet], {query.x, query.z, query.y, query.w}, {key.z, key.w});
      }
    }
#pragma unroll
    for (int n = 0; n < 4 * kStrips; ++n) {
      scores[n] = (upper[n / 2][n % 2] + lower[n / 2][2 + n % 2]) * problem_.scale;
    }
  }

  /// The online softmax, for a row that sees the step's keys from `begin` up to `end`.
  __device__ __forceinline__ void weigh(Scores& scores, int begin, int end) {
    if (problem_.softcap != 0) cap(scores, problem_.softcap);
    float largest = maximum_;
#pragma unroll
    for (int n = 0; n < 4 * kStrips; ++n) {
      if (key_of(n) < begin || key_of(n) >= end) scores[n] = kHidden;
      largest = fmaxf(largest, scores[n]);
    }
    largest = quad_maximum(largest);
    const float origin = origin_for(largest);
    const float factor = power_of_two((maximum_ - origin) * kLog2E);
    maximum_ = largest;
    total_ *= factor;
#pragma unroll
    for (float& score : scores) total_ += score = power_of_two((score - origin) * kLog2E);

    const float factors[2] = {__shfl_sync(~0U, factor, 8 * quad_lane()),
                              __shfl_sync(~0U, factor, 8 * quad_lane() + 4)};
#pragma unroll
    for (int i = 0; i < kHeadDim / 4; ++i) acc_[i] *= factors[i % 2];
  }

  __device__ __forceinline__ void add_values(const Scores& weights) {
    constexpr unsigned kFirstHalves = 0x5410;
    constexpr unsigned kSecondHalves = 0x7632;
#pragma unroll
    for (int n = 0; n < 4 * kStrips; n += 4) {
      const uint2 right{round_pair<kType>(weights[n], weights[n + 1]),
                        round_pair<kType>(weights[n + 2], weights[n + 3])};
#pragma unroll
      for (int pair = 0; pair < 4 * kValueChunks; ++pair) {
        const auto word = [&](int key) {
          const uint4& chunk = values_[n + key][pair / 4];
          return pair % 4 == 0   ? chunk.x
                 : pair % 4 == 1 ? chunk.y
                 : pair % 4 == 2 ? chunk.z
                                 : chunk.w;
        };
        ptx::mma_sync<kType>(&acc_[4 * pair],
                             {__byte_perm(word(0), word(1), kFirstHalves),
                              __byte_perm(word(0), word(1), kSecondHalves),
                              __byte_perm(word(2), word(3), kFirstHalves),
                              __byte_perm(word(2), word(3), kSecondHalves)},
                             right);
      }
    }
  }

  __device__ __forceinline__ void share_results() const {
    Memory& memory = own_memory();
    const float total = quad_sum(total_);
    if (quad_lane() == 0) memory.statistics[quad_index()] = {maximum_, total};
    __syncwarp();  // The accumulators take the place of the queries.
#pragma unroll
    for (int i = 0; i < kHeadDim / 4; i += 8) {
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        const float* own = &acc_[i + row];
        memory.acc[2 * quad_lane() + row][i / 16 * 16 + 2 * quad_index() + i / 8 % 2] = {
            own[0], own[2], own[4], own[6]};
      }
    }
  }

  /// Adds up the first `warps` in a fixed order. An eighth of the block takes each row.
  __device__ __forceinline__ void merge_warps(int row, int warps) const {
    const RowResult<kType> result = memory_->results[row];
    float maximum = kHidden;
#pragma unroll 4
    for (int warp = 0; warp < warps; ++warp) {
      maximum = fmaxf(maximum, memory_[warp].statistics[row].x);
    }
#pragma unroll 1
    for (int column = threadIdx.x / kDecodeRows * 4; column < problem_.shape.value_dim;
         column += blockDim.x / kDecodeRows * 4) {
      float total = 0;
      float4 sum{};
#pragma unroll 4
      for (int warp = 0; warp < warps; ++warp) {
        const float2 statistics = memory_[warp].statistics[row];
        const float factor = power_of_two((statistics.x - origin_for(maximum)) * kLog2E);
        total += factor * statistics.y;
        add_scaled(sum, factor, memory_[warp].acc[row][column / 4]);
      }
      result.write(maximum, total, column == 0, [&](auto write_pair) {
        write_pair(column, sum.x, sum.y);
        write_pair(column + 2, sum.z, sum.w);
      });
    }
  }

  const SplitArguments& arguments_;
  const Problem& problem_;
  Memory* const memory_;
  Sequence sequence_;
  /// This lane's first chunk, in the first row of the KV head.
  const std::byte* key_columns_;
  const std::byte* value_columns_;
  int begin_;  ///< The keys that any of the tile's rows sees.
  int end_;
  int own_begin_;  ///< Those that this quad's row sees.
  int own_end_;

  uint4 keys_[2 * kStrips][kKeyChunks] = {};
  uint4 values_[4 * kStrips][kValueChunks] = {};
  /// Value i is of row 2·quad_lane + i % 2, at column 64(i / 16) + 8·quad_index + i / 2 % 8.
  float acc_[kHeadDim / 4] = {};
  float maximum_ = kHidden;
  float total_ = 0;
};

template <DType kType, int kHeadDim>
__global__ void __launch_bounds__(decode_tile(kHeadDim).most_warps* ptx::kWarpThreads, 1)
    decode_attention(const __grid_constant__ SplitArguments arguments) {
  extern __shared__ __align__(16) std::byte decode_memory[];
  using Block = DecodeBlock<kType, kHeadDim>;
  Block(arguments, reinterpret_cast<typename Block::Memory*>(decode_memory)).run();
}

}  // namespace

SplitKernel find_decode_kernel(DType dtype, int head_dim) {
  return core::dispatch(kOperation, core::kHalfTypes, dtype, [&]<DType kType>(core::Tag<kType>) {
    return head_dim == 64    ? decode_attention<kType, 64>
           : head_dim == 128 ? decode_attention<kType, 128>
                             : decode_attention<kType, kLargestHeadDim>;
  });
}

}  // namespace griffin::nn::attend
