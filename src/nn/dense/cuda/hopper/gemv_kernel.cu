// GEMV and skinny GEMM (M up to 16) for Hopper: a warp-specialised TMA pipeline, as in CUTLASS's
// sm90 kernels, in front of mma.sync with the operands swapped, so that the weights are its A.
//
// Each block owns a contiguous share of the weight rows. One producer thread streams them through a
// ring, and another the input. Eight consumer warps divide K, and reduce their partial accumulators
// through shared memory. Under PDL, a block of the next GEMV starts wherever one of these ends, and
// fills its ring with weights while it waits for its input.
//
// A TMA load takes eight rows, because with one each, TMA is bound by the number of instructions.
// A lane's 16 bytes are not the k that mma.sync assigns to it. That does no harm: the input is
// permuted in the same way, and a dot product does not depend on the order.
#include "core/cuda/launch.h"
#include "core/cuda/ptx/mma.cuh"
#include "core/cuda/ptx/pdl.cuh"
#include "core/cuda/ptx/tma.cuh"
#include "nn/common/cuda/ring.cuh"
#include "nn/common/cuda/tensor_map.h"
#include "nn/dense/cuda/gemv_operands.cuh"
#include "nn/dense/cuda/hopper/gemm.h"

namespace griffin::nn::hopper {
namespace {

constexpr int kWarps = 8;  ///< Consumers.
constexpr int kThreads = (kWarps + 2) * ptx::kWarpThreads;

/// They take over half of an SM's shared memory, on purpose: with room for two blocks on an SM,
/// blocks land unevenly, which is slower.
constexpr int kStages = 4;
constexpr int kInputStages = 2;

/// One mma.sync takes two octets of weight rows, a strip, and one octet of input rows. With a gate,
/// a strip is an octet of the gate and the same octet of up.
constexpr int kOctet = 8;
constexpr int kStripRows = 2 * kOctet;
constexpr int kLaneAccumulators = 4;  ///< Of a lane, for each mma.sync.

/// A step takes kLongRowBytes of each row.
constexpr int kStepChunks = kLongRowBytes / kVectorBytes;

struct Arguments {
  CUtensorMap input;  ///< In boxes of all its rows.
  CUtensorMap upper;  ///< Each octet of a strip is a box.
  CUtensorMap lower;
  cuda::GemvOperands operands;
  int share;  ///< Columns of the result for each block, in whole octets.
  bool weights_are_final;
};

struct alignas(128) Row {
  uint4 chunks[kStepChunks];
};

struct Strip {
  Row rows[kStripRows];
};

using WeightRing = Ring<Strip, kStages>;
using InputRing = Ring<std::byte, kInputStages>;  ///< Barriers only: its stages are `input_rows`.

template <int kOctets>
struct SharedMemory {
  WeightRing weights;
  InputRing input;
  ptx::MBarrier reduction;
  float partials[kWarps][kOctets * kLaneAccumulators][ptx::kWarpThreads];
  /// Last, because a launch allocates only M rows for each stage.
  Row input_rows[kInputStages * kOctets * kOctet];
};

#if GRIFFIN_HOPPER_CODE

constexpr int kRowLanes = ptx::kWarpThreads / kOctet;
constexpr int kLaneChunks = kStepChunks / (kWarps * kRowLanes);

/// The strips that share each read of the input.
constexpr int kPassStrips = 2;

/// A block works through its columns by pass, then by step of K, then by strip.
struct Share {
  __device__ explicit Share(const Arguments& arguments)
      : begin(blockIdx.x * arguments.share),
        end(begin + min(arguments.share, static_cast<int>(arguments.operands.out.columns) - begin)),
        steps(core::ceil_div(arguments.operands.input.columns * 2, kLongRowBytes)),
        strip(kStripRows / weight_count(arguments.operands.epilogue)) {}

  [[nodiscard]] __device__ int end_of(int pass) const {
    return min(pass + kPassStrips * strip, end);
  }

  int begin;
  int end;
  int steps;
  int strip;  ///< Its columns.
};

__device__ __forceinline__ void produce_weights(const Arguments& arguments, WeightRing& ring) {
  const Share share(arguments);
  const ptx::CachePolicy policy(/*streamed=*/true);
  WeightRing::Cursor cursor;
  ptx::prefetch_tensor_map(arguments.upper);
  ptx::prefetch_tensor_map(arguments.lower);
  // Weights that are not final could safely be prefetched into L2, but that delays the loads after
  // it.
  if (!arguments.weights_are_final) ptx::pdl_wait();
  for (int pass = share.begin; pass < share.end; pass = share.end_of(pass)) {
    for (int word = 0; word < share.steps * kLongRowWords; word += kLongRowWords) {
      for (int upper = pass; upper < share.end_of(pass); upper += share.strip) {
        const int lower = upper + share.strip - kOctet;
        const bool whole = lower < share.end;
        ptx::MBarrier& full = ring.acquire(cursor, (whole ? kStripRows : kOctet) * sizeof(Row));
        ptx::tma_load(&ring[cursor].rows[0], arguments.upper, {word, upper}, full, policy);
        if (whole) {
          ptx::tma_load(&ring[cursor].rows[kOctet], arguments.lower, {word, lower}, full, policy);
        }
        cursor.advance();
      }
    }
  }
}

template <int kOctets>
__device__ __forceinline__ void produce_input(const Arguments& arguments,
                                              SharedMemory<kOctets>& shared) {
  const Share share(arguments);
  const int rows = arguments.operands.input.rows;
  InputRing::Cursor cursor;
  ptx::prefetch_tensor_map(arguments.input);
  ptx::pdl_wait();
  for (int pass = share.begin; pass < share.end; pass = share.end_of(pass)) {
    for (int step = 0; step < share.steps; ++step, cursor.advance()) {
      ptx::tma_load(&shared.input_rows[cursor.index * rows], arguments.input,
                    {step * kLongRowWords, 0}, shared.input.acquire(cursor, rows * sizeof(Row)));
    }
  }
}

/// A lane's part of a row.
struct Fragment {
  uint4 chunks[kLaneChunks];

  Fragment() = default;

  /// Eight lanes read from two rows together. The second takes its chunks in another order, which
  /// keeps the two in different banks.
  __device__ __forceinline__ explicit Fragment(const Row& row) {
    const int first =
        threadIdx.x / ptx::kWarpThreads * kRowLanes * kLaneChunks + threadIdx.x % kRowLanes;
    const int swapped = ptx::lane_index() / kRowLanes % 2;
#pragma unroll
    for (int i = 0; i < kLaneChunks; i += 2) {
      const uint4 one = row.chunks[first + (i + swapped) * kRowLanes];
      const uint4 other = row.chunks[first + (i + 1 - swapped) * kRowLanes];
      chunks[i] = swapped != 0 ? other : one;
      chunks[i + 1] = swapped != 0 ? one : other;
    }
  }
};

template <class Element>
__device__ __forceinline__ void add_products(float* acc, const Fragment& upper,
                                             const Fragment& lower, const Fragment& input) {
#pragma unroll
  for (int i = 0; i < kLaneChunks; ++i) {
    const uint4 a = upper.chunks[i];
    const uint4 b = lower.chunks[i];
    const uint4 x = input.chunks[i];
    ptx::mma_sync<core::cuda::kDTypeOf<Element>>(acc, {a.x, b.x, a.y, b.y}, {x.x, x.y});
    ptx::mma_sync<core::cuda::kDTypeOf<Element>>(acc, {a.z, b.z, a.w, b.w}, {x.z, x.w});
  }
}

/// The result of a strip that this thread finishes: warp w adds up every warp's accumulator w.
template <class Element>
__device__ __forceinline__ cuda::PendingResult<Element> own_result(
    const cuda::GemvOperands& operands, int first_column, int end) {
  const int sum = threadIdx.x / ptx::kWarpThreads;
  const bool lower = sum / 2 % 2 != 0;
  const int row = sum / kLaneAccumulators * kOctet + ptx::lane_index() % kRowLanes * 2 + sum % 2;
  const int column = first_column + ptx::lane_index() / kRowLanes + (lower ? kOctet : 0);
  if (row >= operands.out.rows || column >= end) return {};
  if (lower && operands.epilogue == Epilogue::swiglu) return {};
  return {operands, row, column};
}

template <class Element, int kCount>
__device__ __noinline__ void finish(cuda::PendingResult<Element> result, Epilogue epilogue,
                                    const float (&partials)[kWarps][kCount][ptx::kWarpThreads]) {
  const auto total = [&](int sum) {
    float value = 0;
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) value += partials[warp][sum][ptx::lane_index()];
    return value;
  };
  const int sum = threadIdx.x / ptx::kWarpThreads;
  result.write(epilogue, total(sum), [&] { return total(sum + 2); });
}

template <class Element, int kOctets>
class Consumer {
 public:
  __device__ Consumer(const Arguments& arguments, SharedMemory<kOctets>& shared)
      : operands_(arguments.operands), shared_(shared), share_(arguments) {}

  __device__ __forceinline__ void run() {
    ptx::pdl_wait_then_launch_dependents();
    for (int pass = share_.begin; pass < share_.end; pass = share_.end_of(pass)) {
      const int columns = share_.end_of(pass) - pass;
      cuda::PendingResult<Element> results[kPassStrips];
      for_each_strip(columns, [&](int strip) {
        results[strip] = own_result<Element>(operands_, pass + strip * share_.strip, share_.end);
      });
      float acc[kPassStrips][kOctets * kLaneAccumulators]{};
      for (int step = 0; step < share_.steps; ++step) {
        Fragment inputs[kOctets];
        read_inputs(inputs);
        for_each_strip(columns, [&](int strip) { multiply(inputs, acc[strip]); });
      }
      for_each_strip(columns, [&](int strip) { add_up(acc[strip], results[strip]); });
    }
  }

 private:
  template <class Visit>
  __device__ __forceinline__ void for_each_strip(int columns, const Visit& visit) const {
#pragma unroll
    for (int strip = 0; strip < kPassStrips; ++strip) {
      if (strip * share_.strip < columns) visit(strip);
    }
  }

  __device__ __forceinline__ void read_inputs(Fragment (&inputs)[kOctets]) {
    shared_.input.wait_full(input_);
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
      // The accumulators of rows that do not exist are never used.
      const int rows = operands_.input.rows;
      const int row = min(octet * kOctet + ptx::lane_index() / kRowLanes, rows - 1);
      inputs[octet] = Fragment(shared_.input_rows[input_.index * rows + row]);
    }
    __syncwarp();
    shared_.input.release(input_);
    input_.advance();
  }

  __device__ __forceinline__ void multiply(const Fragment (&inputs)[kOctets], float* acc) {
    const Strip& strip = shared_.weights.wait_full(weights_);
    const Fragment upper(strip.rows[ptx::lane_index() / kRowLanes]);
    const Fragment lower(strip.rows[ptx::lane_index() / kRowLanes + kOctet]);
    __syncwarp();
    shared_.weights.release(weights_);
    weights_.advance();
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
      add_products<Element>(acc + octet * kLaneAccumulators, upper, lower, inputs[octet]);
    }
  }

  /// The barrier has two phases for each reduction: the partial accumulators are written, and read.
  __device__ __forceinline__ void add_up(const float (&acc)[kOctets * kLaneAccumulators],
                                         const cuda::PendingResult<Element>& result) {
    shared_.reduction.wait(1);
#pragma unroll
    for (int i = 0; i < kOctets * kLaneAccumulators; ++i) {
      shared_.partials[threadIdx.x / ptx::kWarpThreads][i][ptx::lane_index()] = acc[i];
    }
    shared_.reduction.arrive();
    shared_.reduction.wait(0);
    if (result.exists()) finish(result, operands_.epilogue, shared_.partials);
    shared_.reduction.arrive();
  }

  const cuda::GemvOperands& operands_;
  SharedMemory<kOctets>& shared_;
  Share share_;
  WeightRing::Cursor weights_;
  InputRing::Cursor input_;
};

#endif  // GRIFFIN_HOPPER_CODE

template <class Element, int kOctets>
__global__ void __launch_bounds__(kThreads, 1)
    gemv_kernel([[maybe_unused]] const __grid_constant__ Arguments arguments) {
#if GRIFFIN_HOPPER_CODE
  extern __shared__ __align__(1024) std::byte memory[];
  auto& shared = *reinterpret_cast<SharedMemory<kOctets>*>(memory);
  const int warp = ptx::warp_index();
  shared.weights.template initialize<kWarps + 2>(warp, kWarps);
  shared.input.template initialize<kWarps + 2>(warp, kWarps);
  if (threadIdx.x == kThreads - 1) shared.reduction.initialize(kWarps * ptx::kWarpThreads);
  ptx::fence_mbarrier_init();
  __syncthreads();
  if (warp < kWarps) return Consumer<Element, kOctets>(arguments, shared).run();
  if (!ptx::elect_one()) return;
  if (warp == kWarps) return produce_weights(arguments, shared.weights);
  produce_input(arguments, shared);
#else
  __trap();
#endif
}

template <int kOctets>
void launch_gemv(const Gemm& gemm, int processors, StreamView stream) {
  const std::int64_t share = core::round_up(core::ceil_div(gemm.out.columns, processors), kOctet);
  const std::int64_t absent_rows = kOctets * kOctet - gemm.input.rows;
  const Weight& upper = gemm.epilogue == Epilogue::swiglu ? gemm.gate : gemm.weight;
  const Arguments arguments{
      .input = make_long_row_map(gemm.operation, gemm.input, static_cast<int>(gemm.input.rows)),
      .upper = make_long_row_map(gemm.operation, upper.matrix, kOctet),
      .lower = make_long_row_map(gemm.operation, gemm.weight.matrix, kOctet),
      .operands = cuda::GemvOperands(gemm),
      .share = static_cast<int>(share),
      .weights_are_final = upper.is_final && gemm.weight.is_final};
  const auto kernel = core::dispatch(gemm.operation, core::kHalfTypes, gemm.out.dtype,
                                     []<DType kType>(core::Tag<kType>) {
                                       return &gemv_kernel<core::cuda::Element<kType>, kOctets>;
                                     });
  core::cuda::launch({.operation = gemm.operation,
                      .kernel = "hopper_gemv",
                      .grid = static_cast<unsigned>(core::ceil_div(gemm.out.columns, share)),
                      .block = kThreads,
                      .shared_bytes = std::int64_t{sizeof(SharedMemory<kOctets>)} -
                                      absent_rows * std::int64_t{kInputStages * sizeof(Row)},
                      .stream = stream,
                      .pdl = true},
                     kernel, arguments);
}

}  // namespace

void run_gemv(const Gemm& gemm, int processors, StreamView stream) {
  (gemm.out.rows <= kOctet ? launch_gemv<1> : launch_gemv<2>)(gemm, processors, stream);
}

}  // namespace griffin::nn::hopper
