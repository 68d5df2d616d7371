// Each block owns a contiguous share of the weight rows. One thread streams them through a ring in
// shared memory, another the input, and eight warps divide their depth. A block of the next product
// starts wherever one of these ends, and fills its ring while it waits for its input.
//
// A lane's 16 bytes are not the depths that mma.sync assigns to it. That does no harm: the input is
// read in the same order, and a sum does not care about order.
#include "core/cuda/launch.h"
#include "core/cuda/ptx/mma.cuh"
#include "nn/common/cuda/ring.cuh"
#include "nn/common/cuda/tensor_map.h"
#include "nn/dense/cuda/gemv_operands.cuh"
#include "nn/dense/cuda/hopper/gemm.h"

namespace griffin::nn::hopper {
namespace {

constexpr int kWarps = 8;  ///< That multiply.
constexpr int kThreads = (kWarps + 2) * kWarpThreads;

/// More than half of a multiprocessor's shared memory. Two blocks that land on one are slower.
constexpr int kStages = 4;
constexpr int kInputStages = 2;

/// One mma.sync takes two octets of weight rows, a strip, and one octet of input rows. With a gate,
/// a strip is an octet of the gate and the same octet of up.
constexpr int kOctet = 8;
constexpr int kStripRows = 2 * kOctet;
constexpr int kSums = 4;  ///< Of a lane, for each mma.sync.

/// A step takes kLongRowBytes of each row.
constexpr int kStepChunks = kLongRowBytes / kVectorBytes;

struct Arguments {
  CUtensorMap input;  ///< In boxes of all its rows.
  CUtensorMap upper;  ///< Each octet of a strip is a box.
  CUtensorMap lower;
  cuda::FewRowsOperands operands;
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
using InputRing = Ring<std::byte, kInputStages>;  ///< Its rows lie apart from it.

template <int kOctets>
struct SharedMemory {
  WeightRing weights;
  InputRing input;
  Barrier meeting;
  float partial_sums[kWarps][kOctets * kSums][kWarpThreads];
  Row input_rows[kInputStages * kOctets *
                 kOctet];  ///< A launch has room only for those that exist.
};

#if GRIFFIN_HOPPER_CODE

constexpr int kRowLanes = kWarpThreads / kOctet;
constexpr int kLaneChunks = kStepChunks / (kWarps * kRowLanes);

/// The strips that share each read of the input.
constexpr int kPassStrips = 2;

/// A block works through its columns by pass, then by step of depth, then by strip.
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
  const CachePolicy policy(/*streamed=*/true);
  WeightRing::Cursor cursor;
  prefetch_map(arguments.upper);
  prefetch_map(arguments.lower);
  // Prefetching other weights into L2 would be safe, but holds up the copies that follow.
  if (!arguments.weights_are_final) wait_for_previous_kernel();
  for (int pass = share.begin; pass < share.end; pass = share.end_of(pass)) {
    for (int word = 0; word < share.steps * kLongRowWords; word += kLongRowWords) {
      for (int upper = pass; upper < share.end_of(pass); upper += share.strip) {
        const int lower = upper + share.strip - kOctet;
        const bool whole = lower < share.end;
        Barrier& filled = ring.claim(cursor, (whole ? kStripRows : kOctet) * sizeof(Row));
        load_box(&ring[cursor].rows[0], arguments.upper, upper, word, filled, policy);
        if (whole) {
          load_box(&ring[cursor].rows[kOctet], arguments.lower, lower, word, filled, policy);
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
  prefetch_map(arguments.input);
  wait_for_previous_kernel();
  for (int pass = share.begin; pass < share.end; pass = share.end_of(pass)) {
    for (int step = 0; step < share.steps; ++step, cursor.advance()) {
      load_box(&shared.input_rows[cursor.index * rows], arguments.input, 0, step * kLongRowWords,
               shared.input.claim(cursor, rows * sizeof(Row)));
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
        threadIdx.x / kWarpThreads * kRowLanes * kLaneChunks + threadIdx.x % kRowLanes;
    const int swapped = lane_index() / kRowLanes % 2;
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
__device__ __forceinline__ void add_products(float* sums, const Fragment& upper,
                                             const Fragment& lower, const Fragment& input) {
#pragma unroll
  for (int i = 0; i < kLaneChunks; ++i) {
    const uint4 a = upper.chunks[i];
    const uint4 b = lower.chunks[i];
    const uint4 x = input.chunks[i];
    cuda::add_warp_product<cuda::kDTypeOf<Element>>(sums, {a.x, b.x, a.y, b.y}, {x.x, x.y});
    cuda::add_warp_product<cuda::kDTypeOf<Element>>(sums, {a.z, b.z, a.w, b.w}, {x.z, x.w});
  }
}

/// The result of a strip that this thread finishes: warp w adds up every warp's sum w.
template <class Element>
__device__ __forceinline__ cuda::PendingResult<Element> own_result(
    const cuda::FewRowsOperands& operands, int first_column, int end) {
  const int sum = threadIdx.x / kWarpThreads;
  const bool lower = sum / 2 % 2 != 0;
  const int row = sum / kSums * kOctet + lane_index() % kRowLanes * 2 + sum % 2;
  const int column = first_column + lane_index() / kRowLanes + (lower ? kOctet : 0);
  if (row >= operands.out.rows || column >= end) return {};
  if (lower && operands.epilogue == Epilogue::swiglu) return {};
  return {operands, row, column};
}

template <class Element, int kCount>
__device__ __noinline__ void finish(cuda::PendingResult<Element> result, Epilogue epilogue,
                                    const float (&partial_sums)[kWarps][kCount][kWarpThreads]) {
  const auto total = [&](int sum) {
    float value = 0;
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) value += partial_sums[warp][sum][lane_index()];
    return value;
  };
  const int sum = threadIdx.x / kWarpThreads;
  result.write(epilogue, total(sum), [&] { return total(sum + 2); });
}

template <class Element, int kOctets>
class Consumer {
 public:
  __device__ Consumer(const Arguments& arguments, SharedMemory<kOctets>& shared)
      : operands_(arguments.operands), shared_(shared), share_(arguments) {}

  __device__ __forceinline__ void run() {
    follow_previous_kernel();
    for (int pass = share_.begin; pass < share_.end; pass = share_.end_of(pass)) {
      const int columns = share_.end_of(pass) - pass;
      cuda::PendingResult<Element> results[kPassStrips];
      for_each_strip(columns, [&](int strip) {
        results[strip] = own_result<Element>(operands_, pass + strip * share_.strip, share_.end);
      });
      float sums[kPassStrips][kOctets * kSums]{};
      for (int step = 0; step < share_.steps; ++step) {
        Fragment inputs[kOctets];
        read_inputs(inputs);
        for_each_strip(columns, [&](int strip) { multiply(inputs, sums[strip]); });
      }
      for_each_strip(columns, [&](int strip) { add_up(sums[strip], results[strip]); });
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
    shared_.input.wait_until_filled(input_);
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
      // The sums of rows that do not exist are never used.
      const int rows = operands_.input.rows;
      const int row = min(octet * kOctet + lane_index() / kRowLanes, rows - 1);
      inputs[octet] = Fragment(shared_.input_rows[input_.index * rows + row]);
    }
    __syncwarp();
    shared_.input.release(input_);
    input_.advance();
  }

  __device__ __forceinline__ void multiply(const Fragment (&inputs)[kOctets], float* sums) {
    const Strip& strip = shared_.weights.wait_until_filled(weights_);
    const Fragment upper(strip.rows[lane_index() / kRowLanes]);
    const Fragment lower(strip.rows[lane_index() / kRowLanes + kOctet]);
    __syncwarp();
    shared_.weights.release(weights_);
    weights_.advance();
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
      add_products<Element>(sums + octet * kSums, upper, lower, inputs[octet]);
    }
  }

  /// Each meeting has two phases: the sums are written, and they have been read.
  __device__ __forceinline__ void add_up(const float (&sums)[kOctets * kSums],
                                         const cuda::PendingResult<Element>& result) {
    shared_.meeting.wait(1);
#pragma unroll
    for (int i = 0; i < kOctets * kSums; ++i) {
      shared_.partial_sums[threadIdx.x / kWarpThreads][i][lane_index()] = sums[i];
    }
    shared_.meeting.arrive();
    shared_.meeting.wait(0);
    if (result.exists()) finish(result, operands_.epilogue, shared_.partial_sums);
    shared_.meeting.arrive();
  }

  const cuda::FewRowsOperands& operands_;
  SharedMemory<kOctets>& shared_;
  Share share_;
  WeightRing::Cursor weights_;
  InputRing::Cursor input_;
};

#endif  // GRIFFIN_HOPPER_CODE

template <class Element, int kOctets>
__global__ void __launch_bounds__(kThreads, 1)
    few_rows_kernel([[maybe_unused]] const __grid_constant__ Arguments arguments) {
#if GRIFFIN_HOPPER_CODE
  extern __shared__ __align__(1024) std::byte memory[];
  auto& shared = *reinterpret_cast<SharedMemory<kOctets>*>(memory);
  if (threadIdx.x == 0) {
    shared.weights.initialize(kWarps, 1);
    shared.input.initialize(kWarps, 1);
    shared.meeting.initialize(kWarps * kWarpThreads);
    publish_shared_writes();
  }
  __syncthreads();
  const int warp = warp_index();
  if (warp < kWarps) return Consumer<Element, kOctets>(arguments, shared).run();
  if (!elect_one()) return;
  if (warp == kWarps) return produce_weights(arguments, shared.weights);
  produce_input(arguments, shared);
#else
  __trap();
#endif
}

template <int kOctets>
void launch_few_rows(const Gemm& gemm, int processors, StreamView stream) {
  const std::int64_t share = core::round_up(core::ceil_div(gemm.out.columns, processors), kOctet);
  const std::int64_t absent_rows = kOctets * kOctet - gemm.input.rows;
  const Weight& upper = gemm.epilogue == Epilogue::swiglu ? gemm.gate : gemm.weight;
  const Arguments arguments{
      .input = make_long_row_map(gemm.operation, gemm.input, static_cast<int>(gemm.input.rows)),
      .upper = make_long_row_map(gemm.operation, upper.matrix, kOctet),
      .lower = make_long_row_map(gemm.operation, gemm.weight.matrix, kOctet),
      .operands = cuda::FewRowsOperands(gemm),
      .share = static_cast<int>(share),
      .weights_are_final = upper.is_final && gemm.weight.is_final};
  core::cuda::launch({.operation = gemm.operation,
                      .kernel = "hopper_few_rows_gemm",
                      .grid = static_cast<unsigned>(core::ceil_div(gemm.out.columns, share)),
                      .block = kThreads,
                      .shared_bytes = std::int64_t{sizeof(SharedMemory<kOctets>)} -
                                      absent_rows * std::int64_t{kInputStages * sizeof(Row)},
                      .stream = stream,
                      .overlap_previous = true},
                     gemm.out.dtype == DType::float16 ? few_rows_kernel<__half, kOctets>
                                                      : few_rows_kernel<__nv_bfloat16, kOctets>,
                     arguments);
}

}  // namespace

void run_few_rows_gemm(const Gemm& gemm, int processors, StreamView stream) {
  (gemm.out.rows <= kOctet ? launch_few_rows<1> : launch_few_rows<2>)(gemm, processors, stream);
}

}  // namespace griffin::nn::hopper
