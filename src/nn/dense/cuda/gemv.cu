// GEMV and skinny GEMM (M up to 16) for any GPU from sm_80 up: split-K within a block, as in
// llama.cpp's matrix-vector kernels, but on mma.sync. It is bound by reading the weights, which go
// straight from global memory to registers.
//
// A persistent block takes 32 weight rows at a time. Its 16 warps divide K, and then reduce their
// partial accumulators through shared memory, where one thread applies each result's epilogue.
//
// A lane's 32 bytes are not the k that mma.sync assigns to it. That does no harm: the input is
// permuted in the same way, and a dot product does not depend on the order.
#include "nn/dense/cuda/gemv.h"

#include "core/cuda/launch.h"
#include "core/cuda/ptx/mma.cuh"
#include "nn/dense/cuda/gemv_operands.cuh"

namespace griffin::nn::cuda {
namespace {

constexpr int kLanes = 32;
constexpr int kWarps = 16;

/// One mma.sync takes eight weight rows, with four lanes to a row.
constexpr int kOctetRows = 8;
constexpr int kRowLanes = kLanes / kOctetRows;
constexpr int kOctets = 4;
constexpr int kOctetAccumulators = 4;  ///< For each lane.

/// A warp reads a whole 128-byte line of each row in a step. A block then has 64 KB in flight.
constexpr int kLoads = 2;
constexpr int kLoadK = kRowLanes * kVectorBytes / 2;
constexpr int kStepK = kWarps * kLoads * kLoadK;

/// With a gate, the first two octets are the gate's and the others up's, for the same columns.
constexpr int group_columns(Epilogue epilogue) {
  return kOctets * kOctetRows / weight_count(epilogue);
}

/// Through L1, where a lane's second load finds its bytes, but without displacing the input.
__device__ __forceinline__ uint4 load_once(const void* source) {
  uint4 bits;
  asm volatile("ld.global.L1::evict_first.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
               : "l"(source));
  return bits;
}

/// A warp's operands for one step.
template <class Element>
class Step {
 public:
  __device__ explicit Step(const GemvOperands& arguments) : arguments_(arguments) {}

  __device__ __forceinline__ void request(std::int64_t first_column, std::int64_t k) {
    const bool gated = arguments_.epilogue == Epilogue::swiglu;
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
      const ConstMatrix& matrix = gated && octet < 2 ? arguments_.gate : arguments_.weight;
#pragma unroll
      for (int load = 0; load < kLoads; ++load) {
        const std::int64_t row =
            first_column + (gated ? octet % 2 : octet) * kOctetRows + row_lane();
        const std::int64_t at = k_of(k, load);
        weights_[octet][load] = row < matrix.rows && at < matrix.columns
                                    ? load_once(row_of<Element>(matrix, row) + at)
                                    : uint4{};
      }
    }
    const ConstMatrix& input = arguments_.input;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
#pragma unroll
      for (int load = 0; load < kLoads; ++load) {
        const int row = half * kOctetRows + row_lane();
        const std::int64_t at = k_of(k, load);
        inputs_[half][load] = row < input.rows && at < input.columns
                                  ? Pack<Element>::load(row_of<Element>(input, row) + at).bits
                                  : uint4{};
      }
    }
  }

  __device__ __forceinline__ void add_to(float (&acc)[kOctets][kOctetAccumulators]) const {
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
#pragma unroll
      for (int load = 0; load < kLoads; ++load) {
        const uint4 upper = inputs_[0][load];
        const uint4 lower = inputs_[1][load];
        const uint4 weights = weights_[octet][load];
        ptx::mma_sync<core::cuda::kDTypeOf<Element>>(
            acc[octet], {upper.x, lower.x, upper.y, lower.y}, {weights.x, weights.y});
        ptx::mma_sync<core::cuda::kDTypeOf<Element>>(
            acc[octet], {upper.z, lower.z, upper.w, lower.w}, {weights.z, weights.w});
      }
    }
  }

 private:
  __device__ static int row_lane() { return threadIdx.x % kLanes / kRowLanes; }

  __device__ static std::int64_t k_of(std::int64_t step_start, int load) {
    const unsigned place = threadIdx.x / kLanes * kRowLanes + threadIdx.x % kRowLanes;
    return step_start + (place * kLoads + load) * kFullPack<Element>;
  }

  const GemvOperands& arguments_;
  uint4 weights_[kOctets][kLoads];
  uint4 inputs_[2][kLoads];
};

using PartialAccumulators = float[kWarps][kOctets * kOctetAccumulators][kLanes];

/// Adds up the warps' accumulators and applies the epilogue, a thread a result.
template <class Element>
__device__ __forceinline__ void finish(const GemvOperands& arguments,
                                       const PartialAccumulators& partial,
                                       std::int64_t first_column) {
  const int lane = threadIdx.x % kLanes;
  const int results = kOctets * kOctetAccumulators / weight_count(arguments.epilogue);
  for (int index = threadIdx.x / kLanes; index < results; index += kWarps) {
    const int row = lane / kRowLanes + index / 2 % 2 * kOctetRows;
    const std::int64_t column =
        first_column + index / kOctetAccumulators * kOctetRows + lane % kRowLanes * 2 + index % 2;
    if (row >= arguments.out.rows || column >= arguments.out.columns) continue;
    const auto total = [&](int which) {
      float sum = 0;
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) sum += partial[warp][which][lane];
      return sum;
    };
    PendingResult<Element>(arguments, row, column).write(arguments.epilogue, total(index), [&] {
      return total(index + results);
    });
  }
}

template <class Element>
__global__ void __launch_bounds__(kWarps* kLanes, 1)
    gemv_kernel(const __grid_constant__ GemvOperands arguments) {
  __shared__ PartialAccumulators partial;
  const std::int64_t stride = std::int64_t{gridDim.x} * group_columns(arguments.epilogue);
  std::int64_t column = std::int64_t{blockIdx.x} * group_columns(arguments.epilogue);
  Step<Element> step(arguments);
  step.request(column, 0);
  for (; column < arguments.out.columns; column += stride) {
    float acc[kOctets][kOctetAccumulators]{};
    for (std::int64_t next = kStepK;; next += kStepK) {
      step.add_to(acc);
      // The next group's first step is in flight during this one's reduction.
      const bool last = next >= arguments.input.columns;
      step.request(last ? column + stride : column, last ? 0 : next);
      if (last) break;
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kOctets * kOctetAccumulators; ++i) {
      partial[threadIdx.x / kLanes][i][threadIdx.x % kLanes] =
          acc[i / kOctetAccumulators][i % kOctetAccumulators];
    }
    __syncthreads();
    finish<Element>(arguments, partial, column);
  }
}

}  // namespace

void run_gemv(const Gemm& gemm, int processors, StreamView stream) {
  // As few blocks as finish in the same number of rounds, so that all finish together.
  const std::int64_t groups = core::ceil_div(gemm.out.columns, group_columns(gemm.epilogue));
  const std::int64_t blocks = core::ceil_div(groups, core::ceil_div(groups, processors));
  const auto kernel = core::dispatch(
      gemm.operation, core::kHalfTypes, gemm.out.dtype,
      []<DType kType>(core::Tag<kType>) { return &gemv_kernel<core::cuda::Element<kType>>; });
  core::cuda::launch({.operation = gemm.operation,
                      .kernel = "gemv",
                      .grid = static_cast<unsigned>(blocks),
                      .block = kWarps * kLanes,
                      .stream = stream},
                     kernel, GemvOperands(gemm));
}

}  // namespace griffin::nn::cuda
