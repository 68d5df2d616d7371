// The product of one token with quantised weights, for any GPU from sm_80 up, with its Fusions.
//
// With 4 bits, expanding the weights takes nearly as long as reading them. So here the codes go to
// mma.sync with only a mask: an integer below 256, read as either 16-bit type, is a multiple of the
// smallest denormal. One token leaves seven of B's eight columns free. Each group of 32 gets a
// column to itself, so its sum comes out apart, and takes its scale and zero point in float32.
//
// A block owns some pairs of strips, whose results the epilogue may combine: of the gate and up, or
// the halves of a head. A strip's k-tiles are dealt out to several streams, and a warp has four
// streams. It copies them through a ring of its own, which starts to fill before the PDL wait.
//
// A block takes most of an SM's registers. With room for two, the next kernel starts sooner, but
// its blocks land unevenly, and a step takes a third longer.
#include "core/cuda/ptx/mma.cuh"
#include "nn/dense/cuda/quantized/kernels.h"
#include "nn/dense/cuda/quantized/matvec_input.cuh"

namespace griffin::nn::tiled {
namespace {

constexpr int kLanes = ptx::kWarpThreads;
constexpr int kStreamLanes = kLanes / kWarpStreams;

/// The oldest of `stages`. The instruction takes only a constant, and a branch is slow.
__device__ __forceinline__ void wait_for_stage(int stages) {
  static_assert(kMostMatvecStages == 3);
  ptx::cp_async_wait<2>();
  asm volatile("{ .reg .pred p; setp.eq.s32 p, %0, 2; @p cp.async.wait_group 1; }" ::"r"(stages)
               : "memory");
}

/// Eight lanes copy a stream. Its place in a stage has a tile and then its record, or zeros where
/// the weight has ended, which add nothing.
template <Codes kCodes>
class StreamCopier {
 public:
  __device__ StreamCopier(const MatvecArguments& arguments, std::byte* ring)
      : layout_(arguments.layout), plan_(arguments.plan) {
    const unsigned stream = threadIdx.x / kStreamLanes;
    const unsigned slot = stream % (2 * plan_.pairs);
    const unsigned strip = arguments.strip_of(slot);
    k_tile_ = stream / (2 * plan_.pairs);
    if (strip >= layout_.strips || k_tile_ >= plan_.splits) k_tile_ = layout_.k_tiles;
    const bool is_gate = plan_.span == 0 && slot % 2 == 0;
    const int within = threadIdx.x % kStreamLanes * kChunkBytes;
    const auto* weight = static_cast<const std::byte*>(is_gate ? arguments.operands.gate.data
                                                               : arguments.operands.weight.data) +
                         within;
    tiles_ = weight + (k_tile_ * layout_.strips + strip) * tile_bytes(kCodes);
    records_ = weight + layout_.record_offset(0, strip);
    to_ = ring + stream * plan_.stream_bytes + within;
    has_record_ = within < layout_.record_bytes;
    cuda::compute_now(tiles_, records_);
  }

  /// The next that `request` brings.
  [[nodiscard]] __device__ unsigned k_tile() const { return k_tile_; }

  __device__ __forceinline__ void request(int stage_at) {
    const auto strips = static_cast<unsigned>(layout_.strips);
    const bool exists = k_tile_ < static_cast<unsigned>(layout_.k_tiles);
    const auto copy = [&](int at, const std::byte* from) {
      ptx::cp_async(*reinterpret_cast<uint4*>(to_ + stage_at + at), from, exists);
    };
#pragma unroll
    for (int at = 0; at < tile_bytes(kCodes); at += kStreamLanes * kChunkBytes)
      copy(at, tiles_ + at);
    if (has_record_) {
      copy(tile_bytes(kCodes), records_ + std::uint64_t{strips * layout_.record_bytes} *
                                              (k_tile_ >> layout_.tile_shift));
    }
    k_tile_ += plan_.splits;
    tiles_ += std::uint64_t{strips} * (plan_.splits * unsigned{tile_bytes(kCodes)});
    cuda::compute_now(tiles_);
  }

 private:
  const Layout& layout_;
  const MatvecPlan& plan_;
  const std::byte* tiles_;
  const std::byte* records_;
  std::byte* to_;
  unsigned k_tile_;
  bool has_record_;
};

/// Lane l has the sums of rows l / 4 and 8 more, of the warp's stream l % 4.
template <class Element, Codes kCodes>
class StreamSums {
  static constexpr bool kIsHalf = std::is_same_v<Element, __half>;
  /// From an MMA's sum to that of the codes times the input.
  static constexpr float kUnit =
      kCodes == Codes::fp8 ? (kIsHalf ? 0x1p8F : 0x1p56F) : (kIsHalf ? 0x1p24F : 0x1p69F);
  /// A high nibble is left where it is.
  static constexpr float kLowerUnit = kCodes == Codes::nibbles ? 16 : 1;

 public:
  __device__ explicit StreamSums(const MatvecArguments& arguments)
      : layout_(arguments.layout),
        stream_bytes_(arguments.plan.stream_bytes),
        row_(ptx::lane_index() / 4),
        chunk_at_(chunk_offset(row_, own())),
        record_at_(own() * stream_bytes_ + tile_bytes(kCodes)) {
#pragma unroll
    for (int stream = 0; stream < kWarpStreams; ++stream)
      units_[stream] = stream == own() ? kUnit : 0;
    cuda::compute_now(chunk_at_, record_at_, scales_);
  }

  __device__ static int own() { return threadIdx.x % kWarpStreams; }

  /// `streams` are the warp's. Columns 2s and 2s + 1 of `input` are the halves of stream s's
  /// k-tile, and `input_sums` those of the lane's own.
  __device__ __forceinline__ void add(const std::byte* streams, const uint4 (&input)[2],
                                      float2 input_sums) {
    float2 scales[2];
    float2 steps[2];
    read_constants(streams + record_at_, {input_sums.x, input_sums.y}, scales, steps);
    // The streams go side by side, so that their MMAs overlap.
    uint4 upper[kWarpStreams];
    uint4 lower[kWarpStreams];
#pragma unroll
    for (int stream = 0; stream < kWarpStreams; ++stream) {
      const auto* chunk =
          reinterpret_cast<const uint4*>(streams + stream * stream_bytes_ + chunk_at_);
      upper[stream] = ptx::ld_shared(*chunk);
      lower[stream] = kCodes == Codes::nibbles ? upper[stream]
                                               : ptx::ld_shared(chunk[kOctetBytes / kChunkBytes]);
    }
    float acc[kWarpStreams][4]{};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const uint2 column{word_of(input[i / 2], i % 2 * 2), word_of(input[i / 2], i % 2 * 2 + 1)};
#pragma unroll
      for (int stream = 0; stream < kWarpStreams; ++stream) {
        const Fragment codes =
            unscaled<Element, kCodes>(word_of(upper[stream], i), word_of(lower[stream], i));
        ptx::mma_sync<core::cuda::kDTypeOf<Element>>(acc[stream], codes.pairs, column);
      }
    }
#pragma unroll
    for (int i = 0; i < 2 * kWarpStreams; ++i) {
      float2& step = steps[i % 2];
      step.x = fmaf(acc[i / 2][i % 2], units_[i / 2], step.x);
      step.y = fmaf(acc[i / 2][2 + i % 2], units_[i / 2], step.y);
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      sums_.x = fmaf(steps[half].x, scales[half].x, sums_.x);
      sums_.y = fmaf(steps[half].y, scales[half].y, sums_.y);
    }
  }

  /// Over the start of each stream's place.
  __device__ __forceinline__ void store(std::byte* streams) const {
    auto* const rows = reinterpret_cast<float*>(streams + own() * stream_bytes_);
    rows[row_] = sums_.x;
    rows[row_ + kOctet] = sums_.y / kLowerUnit;
  }

 private:
  /// `steps` start from what the zero points take off. Any minimums are taken off here.
  __device__ __forceinline__ void read_constants(const std::byte* record, const float (&inputs)[2],
                                                 float2 (&scales)[2], float2 (&steps)[2]) {
    const auto for_each = [&](const auto& visit) {
#pragma unroll
      for (int half = 0; half < 2; ++half) visit(half, layout_.pair_index(row_, 2 * half));
    };
    const std::byte* small = record + layout_.small_at;
    if (scales_ == static_cast<int>(Scales::bfloat16)) {
      for_each([&](int half, int pair) {
        scales[half] = cuda::Pair<__nv_bfloat16>::widen(read<std::uint32_t>(record, pair));
      });
    } else if (layout_.scales == Scales::float16) {
      for_each([&](int half, int pair) {
        scales[half] = cuda::Pair<__half>::widen(read<std::uint32_t>(record, pair));
      });
    } else if (kCodes == Codes::fp8 || layout_.scales != Scales::with_minimums) {
      for_each([&](int half, int pair) { scales[half] = read<float2>(record, pair); });
    } else {
      for_each([&](int half, int pair) {
        const uint2 outer = read<uint2>(record, row_);
        const uchar4 inner = read<uchar4>(small, pair);
        const float2 minimum = scaled(outer.y, inner.z, inner.w);
        scales[half] = scaled(outer.x, inner.x, inner.y);
        sums_.x -= minimum.x * inputs[half];
        sums_.y -= minimum.y * inputs[half] * kLowerUnit;
      });
    }
    const auto start = [&](int half, float upper, float lower) {
      steps[half] = {-upper * inputs[half], -lower * kLowerUnit * inputs[half]};
    };
    if (kCodes == Codes::fp8) {
      steps[0] = steps[1] = {};
    } else if (layout_.has_zero_points) {
      for_each([&](int half, int pair) {
        const uchar2 zero_points = read<uchar2>(small, pair);
        start(half, zero_points.x, zero_points.y);
      });
    } else {
      for_each([&](int half, int) {
        start(half, layout_.default_zero_point, layout_.default_zero_point);
      });
    }
  }

  const Layout& layout_;
  int stream_bytes_;
  int row_;
  int chunk_at_;
  int record_at_;
  int scales_ = static_cast<int>(layout_.scales);  ///< In a register, for the usual case.
  float units_[kWarpStreams];                      ///< Zero, except for its own.
  float2 sums_{};
};

/// Warp p finishes the block's pair p, with a lane for each row.
template <class Element>
class PairResults {
 public:
  __device__ explicit PairResults(const MatvecArguments& arguments)
      : arguments_(arguments),
        column_(arguments.strip_of(slot()) * kStripRows + threadIdx.x % kStripRows),
        exists_(has_pair() && column_ < arguments.operands.out.columns) {
    if (exists_ && arguments.fusions.heads.head_dim != 0)
      head_ = {arguments.fusions.heads, column_};
  }

  /// After the PDL wait.
  __device__ __forceinline__ void load() {
    if (head_.exists()) return head_.load(arguments_.operands, arguments_.fusions.heads);
    if (exists_ && (arguments_.plan.span != 0 || slot() % 2 == 0))
      result_ = {arguments_.operands, 0, column_};
  }

  /// Once the input is staged, while the weights are still on their way.
  __device__ __forceinline__ void prepare(const InputStager<Element>& stager) {
    if (!has_pair()) return;
    scale_ = stager.sum_scale();
    if (head_.exists()) head_.prepare(arguments_.fusions.heads);
  }

  __device__ __forceinline__ void write(const std::byte* ring) const {
    if (!has_pair()) return;
    const MatvecPlan& plan = arguments_.plan;
    const std::byte* partial = ring + slot() * plan.stream_bytes;
    float sum = 0;
#pragma unroll 8
    for (int split = 0; split < plan.splits; ++split, partial += 2 * plan.pairs * plan.stream_bytes)
      sum += read<float>(partial, threadIdx.x % kStripRows);
    sum *= scale_;
    const auto exchange = [](float value) { return __shfl_xor_sync(~0U, value, kStripRows); };
    if (head_.exists()) return head_.write(arguments_.operands, sum, exchange);
    const float other = exchange(sum);
    if (result_.exists()) result_.write(arguments_.operands.epilogue, sum, [&] { return other; });
  }

 private:
  __device__ static int slot() { return threadIdx.x / kStripRows; }
  [[nodiscard]] __device__ bool has_pair() const { return slot() < 2 * arguments_.plan.pairs; }

  const MatvecArguments& arguments_;
  int column_;
  bool exists_;
  float scale_ = 1;
  cuda::PendingHead<Element> head_;
  cuda::PendingResult<Element> result_;
};

template <class Element, Codes kCodes>
__global__ void __launch_bounds__(kMostMatvecWarps* kLanes, 1)
    matvec_kernel(const __grid_constant__ MatvecArguments arguments) {
  extern __shared__ __align__(128) std::byte ring[];
  const MatvecPlan& plan = arguments.plan;
  const auto k_tiles = static_cast<unsigned>(arguments.layout.k_tiles);
  const int ring_bytes = plan.stages * plan.stage_bytes;
  auto* const input = reinterpret_cast<uint4*>(ring + ring_bytes);
  auto* const input_sums = reinterpret_cast<float*>(input + k_tiles * kTileColumns / kOctet);

  StreamCopier<kCodes> copier(arguments, ring);
  // B's column l / 4 is of the stream that lane l copies.
  unsigned column_tile = copier.k_tile();
  const auto fill = [&](int first, int end) {
#pragma unroll 1
    for (int stage = first; stage < end; ++stage) {
      if (stage < plan.steps) copier.request(stage * plan.stage_bytes);
      ptx::cp_async_commit();
    }
  };
  fill(0, 1);  // Only one yet, or the input's loads would queue behind them.
  cuda::pdl_launch_dependents();
  const InputStager<Element> stager(arguments);
  PairResults<Element> results(arguments);
  StreamSums<Element, kCodes> sums(arguments);
  unsigned own_tile = __shfl_sync(~0U, column_tile, sums.own() * kStreamLanes);
  const int slice = threadIdx.x % kSlices;
  const bool has_input = slice / 2 == threadIdx.x / kSlices % 2;
  std::byte* const streams = ring + ptx::warp_index() * kWarpStreams * plan.stream_bytes;

  cuda::pdl_wait();
  stager.stage(input, input_sums, [&] {
    results.load();
    fill(1, plan.stages);
  });
  results.prepare(stager);
  uint4 column[2]{};
  int stage_at = 0;
  __builtin_assume(plan.steps > 0);
#pragma unroll 1
  for (int left = plan.steps; left > 0; --left) {
    if (has_input) {
      const uint4* from = input + (min(column_tile, k_tiles - 1) * kSlices + slice) * 2;
      column[0] = from[0];
      column[1] = from[1];
    }
    const float2 own_sums = reinterpret_cast<const float2*>(input_sums)[min(own_tile, k_tiles - 1)];
    column_tile += plan.splits;
    own_tile += plan.splits;
    wait_for_stage(plan.stages);
    __syncwarp();
    sums.add(streams + stage_at, column, own_sums);
    __syncwarp();
    if (left > plan.stages) copier.request(stage_at);
    ptx::cp_async_commit();
    if ((stage_at += plan.stage_bytes) == ring_bytes) stage_at = 0;
  }
  sums.store(streams);
  __syncthreads();
  results.write(ring);
}

}  // namespace

void run_matvec(const Gemm& gemm, const Fusions& fusions, const Layout& layout,
                const MatvecPlan& plan, StreamView stream) {
  const auto kernel = dispatch(gemm.operation, gemm.out.dtype, layout.codes,
                               [&]<class Element, Codes kCodes>(Element, CodesTag<kCodes>) {
                                 return &matvec_kernel<Element, kCodes>;
                               });
  cuda::launch_with_pdl({.operation = gemm.operation,
                         .kernel = "quantized_matvec",
                         .grid = static_cast<unsigned>(plan.blocks),
                         .block = static_cast<unsigned>(plan.warps * kLanes),
                         .shared_bytes = plan.shared_bytes,
                         .stream = stream},
                        kernel, {cuda::GemvOperands(gemm), fusions, layout, plan});
}

}  // namespace griffin::nn::tiled
