// Weights go straight from memory to the registers of mma.sync. A block takes 32 weight rows at a
// time, its warps take turns along their depth, and their sums meet in shared memory.
//
// A lane's 32 bytes are not the depths that mma.sync assigns to it. That does no harm: the input is
// read in the same order, and a sum does not care about order.
#include "nn/cuda/few_rows_gemm.h"

#include "nn/cuda/activations.cuh"
#include "nn/cuda/chained_launch.cuh"
#include "nn/cuda/packs.cuh"

namespace griffin::nn::cuda {
namespace {

constexpr int kLanes = 32;
constexpr int kWarps = 16;

/// One mma.sync takes eight weight rows, with four lanes to a row.
constexpr int kOctetRows = 8;
constexpr int kRowLanes = kLanes / kOctetRows;
constexpr int kOctets = 4;
constexpr int kOctetSums = 4;  ///< For each lane.

/// A warp reads a whole 128-byte line of each row in a step. A block then has 64 KB on its way.
constexpr int kLoads = 2;
constexpr int kLoadDepth = kRowLanes * kVectorBytes / 2;
constexpr int kStepDepth = kWarps * kLoads * kLoadDepth;

/// About what memory delivers while the kernel before this one drains.
constexpr int kStepsPrefetched = 2;

/// With a gate, the first two octets are the gate's and the others up's, for the same columns.
constexpr int group_columns(Epilogue epilogue) {
  return kOctets * kOctetRows / weight_count(epilogue);
}

struct Arguments {
  ConstMatrix input, weight, gate;
  const void* bias;
  ConstMatrix residual;
  Matrix out;
  Epilogue epilogue;
};

/// Through L1, where a lane's second load finds its bytes, but without displacing the input.
__device__ __forceinline__ uint4 load_once(const void* source) {
  uint4 bits;
  asm volatile("ld.global.L1::evict_first.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
               : "l"(source));
  return bits;
}

template <class Element>
__device__ __forceinline__ void add_product(float (&sums)[kOctetSums], uint2 upper, uint2 lower,
                                            uint2 weights) {
#define GRIFFIN_MMA(type)                                                    \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
      : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(weights.x), "r"(weights.y))
  if constexpr (std::is_same_v<Element, __half>) {
    GRIFFIN_MMA("f16");
  } else {
    GRIFFIN_MMA("bf16");
  }
#undef GRIFFIN_MMA
}

/// A warp's operands for one step.
template <class Element>
class Step {
 public:
  __device__ explicit Step(const Arguments& arguments) : arguments_(arguments) {}

  /// Calls `visit(octet, load, address)` for this lane's weights, with null past their end.
  template <class Visit>
  __device__ __forceinline__ void for_each_weight(std::int64_t first_column, std::int64_t depth,
                                                  Visit visit) const {
    const bool gated = arguments_.epilogue == Epilogue::swiglu;
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
      const ConstMatrix& matrix = gated && octet < 2 ? arguments_.gate : arguments_.weight;
#pragma unroll
      for (int load = 0; load < kLoads; ++load) {
        const std::int64_t row =
            first_column + (gated ? octet % 2 : octet) * kOctetRows + row_lane();
        const std::int64_t at = depth_of(depth, load);
        const bool inside = row < matrix.rows && at < matrix.columns;
        visit(octet, load, inside ? row_of<Element>(matrix, row) + at : nullptr);
      }
    }
  }

  __device__ __forceinline__ void request(std::int64_t first_column, std::int64_t depth) {
    for_each_weight(first_column, depth, [&](int octet, int load, const Element* address) {
      weights_[octet][load] = address != nullptr ? load_once(address) : uint4{};
    });
    const ConstMatrix& input = arguments_.input;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
#pragma unroll
      for (int load = 0; load < kLoads; ++load) {
        const int row = half * kOctetRows + row_lane();
        const std::int64_t at = depth_of(depth, load);
        inputs_[half][load] = row < input.rows && at < input.columns
                                  ? Pack<Element>::load(row_of<Element>(input, row) + at).bits
                                  : uint4{};
      }
    }
  }

  __device__ __forceinline__ void add_to(float (&sums)[kOctets][kOctetSums]) const {
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
#pragma unroll
      for (int load = 0; load < kLoads; ++load) {
        const uint4 upper = inputs_[0][load];
        const uint4 lower = inputs_[1][load];
        const uint4 weights = weights_[octet][load];
        add_product<Element>(sums[octet], {upper.x, upper.y}, {lower.x, lower.y},
                             {weights.x, weights.y});
        add_product<Element>(sums[octet], {upper.z, upper.w}, {lower.z, lower.w},
                             {weights.z, weights.w});
      }
    }
  }

 private:
  __device__ static int row_lane() { return threadIdx.x % kLanes / kRowLanes; }

  __device__ static std::int64_t depth_of(std::int64_t step_start, int load) {
    const unsigned place = threadIdx.x / kLanes * kRowLanes + threadIdx.x % kRowLanes;
    return step_start + (place * kLoads + load) * kFullPack<Element>;
  }

  const Arguments& arguments_;
  uint4 weights_[kOctets][kLoads];
  uint4 inputs_[2][kLoads];
};

using PartialSums = float[kWarps][kOctets * kOctetSums][kLanes];

/// Adds up the warps' sums and applies the epilogue, a thread a result.
template <class Element>
__device__ __forceinline__ void finish(const Arguments& arguments, const PartialSums& partial,
                                       std::int64_t first_column) {
  const int lane = threadIdx.x % kLanes;
  const int results = kOctets * kOctetSums / weight_count(arguments.epilogue);
  for (int index = threadIdx.x / kLanes; index < results; index += kWarps) {
    const int row = lane / kRowLanes + index / 2 % 2 * kOctetRows;
    const std::int64_t column =
        first_column + index / kOctetSums * kOctetRows + lane % kRowLanes * 2 + index % 2;
    if (row >= arguments.out.rows || column >= arguments.out.columns) continue;
    const auto total = [&](int which) {
      float sum = 0;
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) sum += partial[warp][which][lane];
      return sum;
    };

    float value = total(index);
    if (arguments.bias != nullptr)
      value += float(static_cast<const Element*>(arguments.bias)[column]);
    if (arguments.epilogue == Epilogue::swiglu) value = silu(value) * total(index + results);
    if (arguments.epilogue == Epilogue::silu) value = silu(value);
    if (arguments.epilogue == Epilogue::gelu_erf) value = gelu<Element>(value);
    if (arguments.epilogue == Epilogue::gelu_tanh) value = gelu_tanh(value);
    if (arguments.residual.data != nullptr) {
      value += float(row_of<Element>(arguments.residual, row)[column]);
    }
    row_of<Element>(arguments.out, row)[column] = Element(value);
  }
}

template <class Element>
__global__ void __launch_bounds__(kWarps* kLanes, 1)
    few_rows_kernel(const __grid_constant__ Arguments arguments) {
  __shared__ PartialSums partial;
  const std::int64_t stride = std::int64_t{gridDim.x} * group_columns(arguments.epilogue);
  std::int64_t column = std::int64_t{blockIdx.x} * group_columns(arguments.epilogue);
  Step<Element> step(arguments);

  // The kernel before may still be writing, even the weights. A prefetch is safe all the same.
  for (int ahead = 0; ahead < kStepsPrefetched; ++ahead) {
    step.for_each_weight(column, ahead * kStepDepth, [](int, int load, const Element* address) {
      if (load == 0 && address != nullptr) asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
    });
  }
  join_chain();

  step.request(column, 0);
  for (; column < arguments.out.columns; column += stride) {
    float sums[kOctets][kOctetSums]{};
    for (std::int64_t next = kStepDepth;; next += kStepDepth) {
      step.add_to(sums);
      // The next group's first step is on its way while this one's sums meet.
      const bool last = next >= arguments.input.columns;
      step.request(last ? column + stride : column, last ? 0 : next);
      if (last) break;
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kOctets * kOctetSums; ++i) {
      partial[threadIdx.x / kLanes][i][threadIdx.x % kLanes] = sums[i / kOctetSums][i % kOctetSums];
    }
    __syncthreads();
    finish<Element>(arguments, partial, column);
  }
}

}  // namespace

void run_few_rows_gemm(const Gemm& gemm, int processors, StreamView stream) {
  // As few blocks as finish in the same number of rounds, so that all finish together.
  const std::int64_t groups = core::ceil_div(gemm.out.columns, group_columns(gemm.epilogue));
  const std::int64_t blocks = core::ceil_div(groups, core::ceil_div(groups, processors));
  launch_chained(
      {.operation = gemm.operation,
       .kernel = "few_rows_gemm",
       .grid = static_cast<unsigned>(blocks),
       .block = kWarps * kLanes,
       .stream = stream},
      gemm.out.dtype == DType::float16 ? few_rows_kernel<__half> : few_rows_kernel<__nv_bfloat16>,
      Arguments{gemm.input, gemm.weight.matrix, gemm.gate.matrix, gemm.bias, gemm.residual,
                gemm.out, gemm.epilogue});
}

}  // namespace griffin::nn::cuda
