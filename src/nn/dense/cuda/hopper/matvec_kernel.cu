// The product of one row with final weights, for Hopper. A decoding step is a chain of these, and
// its speed is set by how busy the memory stays between them.
//
// A block takes a few whole weight rows, which TMA copies to shared memory before the PDL wait, and
// it launches its dependents at once. So the block scheduler serves as the pipeline's ring: each
// block that ends makes room for another, of this kernel or of a later one, and while a kernel
// waits for its input, all the shared memory of the GPU fills with the weights that come next.
//
// The first warp starts the copies, prepares the epilogue, and finishes the results. The others
// divide K, and multiply in float32. A tile's rows are pairs, whose two results the epilogue may
// combine: of the gate and up, or the two elements that RoPE turns together.
#include <algorithm>

#include "core/cuda/launch.h"
#include "core/cuda/ptx/bulk.cuh"
#include "core/cuda/ptx/pdl.cuh"
#include "nn/common/cuda/hopper_code.h"
#include "nn/dense/cuda/fusions.cuh"
#include "nn/dense/cuda/hopper/matvec.h"

namespace griffin::nn::hopper {
namespace {

constexpr int kMostWarps = 8;  ///< That multiply.
constexpr int kChunkColumns = kVectorBytes / 2;

/// A tile must leave room for two more in a multiprocessor's shared memory.
constexpr int kTallRows = 8;
constexpr int kShortRows = 2;
constexpr std::int64_t kLargestTallK = 4096;
constexpr std::int64_t kLargestK = kLargestTallK * kTallRows / kShortRows;

/// Each block reads the whole input from L2. With rows longer than this, that costs a large product
/// more than its early start saves, and gemv_kernel.cu is the faster.
constexpr std::int64_t kLongK = 8192;
constexpr std::int64_t kMostLongWeights = 32 << 20;

constexpr std::int64_t kLargestN = 1 << 29;

/// Up to this many chunks in a row, a thread takes only one.
constexpr int kFewChunks = 192;

/// The chunks of the input that a thread has in flight.
constexpr int batch_of(int rows) { return rows == kTallRows ? 2 : 4; }

struct Arguments {
  cuda::GemvOperands operands;
  Fusions fusions;
  int chunks;  ///< Of a row.
  int span;    ///< From a pair's first row to its second. Zero with a gate.
  float per_column;
};

template <int kRows>
struct SharedMemory {
  /// Each warp's sum for each row, and then its sum of squares.
  alignas(16) float partials[kRows + 1][kMostWarps];
  ptx::MBarrier loaded;
  alignas(128) uint4 weights[1];  ///< A launch allocates them all.
};

#if GRIFFIN_HOPPER_CODE

/// Adds up kCount values over the warp. Lane l gets sum l·kCount / 32. Each exchange halves the
/// values that a lane keeps.
template <int kCount, int kDistance = ptx::kWarpThreads / 2>
__device__ __forceinline__ float reduce_scatter(const float (&values)[kCount]) {
  if constexpr (kDistance == 0) {
    return values[0];
  } else {
    constexpr int kKept = std::max(kCount / 2, 1);
    const bool keeps_last = (threadIdx.x & kDistance) != 0;
    float kept[kKept];
#pragma unroll
    for (int i = 0; i < kKept; ++i) {
      const float first = values[i];
      const float last = values[kCount - kKept + i];
      kept[i] =
          (keeps_last ? last : first) + __shfl_xor_sync(~0U, keeps_last ? first : last, kDistance);
    }
    return reduce_scatter<kKept, kDistance / 2>(kept);
  }
}

template <class Element, int kRows>
__device__ __forceinline__ void multiply(const Arguments& arguments, SharedMemory<kRows>& shared) {
  using Pack = cuda::Pack<Element>;
  constexpr int kBatch = batch_of(kRows);
  const int threads = blockDim.x - ptx::kWarpThreads;
  const int thread = threadIdx.x - ptx::kWarpThreads;
  const auto* input = static_cast<const Pack*>(arguments.operands.input.data);
  const auto* norm = static_cast<const Pack*>(arguments.fusions.norm.weight);
  float sums[kRows]{};
  float squares[1]{};
  ptx::pdl_wait();
  // Every lane makes every round. A warp that reaches the mbarrier divided stays so, and then its
  // shuffles take a microsecond.
#pragma unroll 1
  for (int round = 0; round < arguments.chunks; round += kBatch * threads) {
    const int first = round + thread;
    Pack inputs[kBatch];
    Pack norms[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int chunk = first + i * threads;
      if (chunk < arguments.chunks) inputs[i] = input[chunk];
      if (chunk < arguments.chunks && norm != nullptr) norms[i] = norm[chunk];
    }
    shared.loaded.wait(0);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int chunk = first + i * threads;
      if (chunk >= arguments.chunks) break;
      auto x = inputs[i].floats();
      if (norm != nullptr) cuda::weigh(x, norms[i].floats(), squares[0]);
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        const auto weights = Pack{shared.weights[row * arguments.chunks + chunk]}.floats();
#pragma unroll
        for (int k = 0; k < kChunkColumns; ++k) sums[row] = fmaf(x[k], weights[k], sums[row]);
      }
    }
  }
  __syncwarp();
  const int warp = thread / ptx::kWarpThreads;
  const float sum = reduce_scatter(sums);
  const float square = reduce_scatter(squares);
  constexpr int kRowLanes = ptx::kWarpThreads / kRows;
  if (thread % kRowLanes == 0) shared.partials[ptx::lane_index() / kRowLanes][warp] = sum;
  if (ptx::lane_index() == 0) shared.partials[kRows][warp] = square;
}

/// Of the first pair of this block's tile.
template <int kRows>
__device__ __forceinline__ int first_row(int span) {
  const int pair = blockIdx.x * (kRows / 2);
  return span == 0 ? pair : pair + pair / span * span;
}

template <class Element, int kRows>
__device__ __forceinline__ void load_weights(const Arguments& arguments,
                                             SharedMemory<kRows>& shared) {
  const cuda::GemvOperands& operands = arguments.operands;
  const int row = first_row<kRows>(arguments.span);
  const int half = kRows / 2 * arguments.chunks;
  const ptx::CachePolicy policy(/*streamed=*/true);
  shared.loaded.initialize(1);
  ptx::fence_mbarrier_init();
  shared.loaded.arrive_expect_tx(2 * half * kVectorBytes);
  ptx::bulk_load(shared.weights,
                 cuda::row_of<Element>(arguments.span == 0 ? operands.gate : operands.weight, row),
                 half * kVectorBytes, shared.loaded, policy);
  ptx::bulk_load(shared.weights + half,
                 cuda::row_of<Element>(operands.weight, row + arguments.span), half * kVectorBytes,
                 shared.loaded, policy);
}

/// A lane takes each row of the tile. The lanes after those repeat them, and write nothing.
template <class Element, int kRows>
__device__ __forceinline__ void finish(const Arguments& arguments, SharedMemory<kRows>& shared) {
  constexpr int kPairs = kRows / 2;
  const cuda::GemvOperands& operands = arguments.operands;
  const int row = threadIdx.x % kRows;
  const int column =
      first_row<kRows>(arguments.span) + row % kPairs + row / kPairs * arguments.span;
  const auto total = [&](int index) {
    const auto* partials = reinterpret_cast<const float4*>(shared.partials[index]);
    const float4 a = partials[0];
    const float4 b = partials[1];
    return (a.x + a.y + (a.z + a.w)) + (b.x + b.y + (b.z + b.w));
  };
  const auto wait_for_sum = [&] {
    __syncthreads();
    return total(row) *
           cuda::norm_scale(arguments.fusions.norm, total(kRows) * arguments.per_column);
  };
  if (const FusedHeads& heads = arguments.fusions.heads; heads.head_dim != 0) {
    cuda::PendingHead<Element> result(heads, column);
    ptx::pdl_wait();
    result.load(operands, heads);
    result.prepare(heads);
    const float sum = wait_for_sum();
    if (threadIdx.x >= kRows) return;
    return result.write(operands, sum, [](float value) {
      return __shfl_xor_sync((1U << kRows) - 1, value, kPairs);
    });
  }
  ptx::pdl_wait();
  const cuda::PendingResult<Element> result(operands, 0, column);
  const float sum = wait_for_sum();
  const float other = __shfl_xor_sync(~0U, sum, kPairs);
  if (threadIdx.x >= (arguments.span == 0 ? kPairs : kRows)) return;
  result.write(operands.epilogue, sum, [&] { return other; });
}

#endif  // GRIFFIN_HOPPER_CODE

template <class Element, int kRows>
__global__ void __maxnreg__(64)
    matvec_kernel([[maybe_unused]] const __grid_constant__ Arguments arguments) {
#if GRIFFIN_HOPPER_CODE
  extern __shared__ __align__(128) std::byte matvec_memory[];
  auto& shared = *reinterpret_cast<SharedMemory<kRows>*>(matvec_memory);
  if (threadIdx.x == 0) load_weights<Element>(arguments, shared);
  ptx::pdl_launch_dependents();
  // Warps that the block lacks add nothing.
  if (threadIdx.x <= kRows) {
    for (float& partial : shared.partials[threadIdx.x]) partial = 0;
  }
  __syncthreads();
  if (threadIdx.x < ptx::kWarpThreads) return finish<Element>(arguments, shared);
  multiply<Element>(arguments, shared);
  __syncthreads();
#else
  __trap();
#endif
}

template <int kRows>
void launch_matvec(const Gemm& gemm, const Fusions& fusions, StreamView stream) {
  const auto chunks = static_cast<int>(gemm.input.columns / kChunkColumns);
  const int span = gemm.epilogue == Epilogue::swiglu ? 0
                   : fusions.heads.head_dim != 0     ? fusions.heads.head_dim / 2
                                                     : kRows / 2;
  const int batch = chunks <= kFewChunks ? 1 : batch_of(kRows);
  const auto warps = std::min<int>(core::ceil_div(chunks, batch * ptx::kWarpThreads), kMostWarps);
  const auto kernel = core::dispatch(gemm.operation, core::kHalfTypes, gemm.out.dtype,
                                     []<DType kType>(core::Tag<kType>) {
                                       return &matvec_kernel<core::cuda::Element<kType>, kRows>;
                                     });
  core::cuda::launch(
      {.operation = gemm.operation,
       .kernel = "hopper_matvec",
       .grid = static_cast<unsigned>(gemm.out.columns * weight_count(gemm.epilogue) / kRows),
       .block = static_cast<unsigned>((1 + warps) * ptx::kWarpThreads),
       .shared_bytes =
           std::int64_t{offsetof(SharedMemory<kRows>, weights)} + kRows * chunks * kVectorBytes,
       .stream = stream,
       .pdl = true},
      kernel,
      {cuda::GemvOperands(gemm), fusions, chunks, span,
       1 / static_cast<float>(gemm.input.columns)});
}

}  // namespace

bool has_matvec(std::string_view operation, Device gpu, const GemmShape& shape) {
  if (shape.m != 1 || !core::kHalfTypes.contains(shape.dtype)) return false;
  if (shape.n == 0 || shape.n % 2 != 0 || shape.n > kLargestN) return false;
  if (shape.k == 0 || shape.k % kChunkColumns != 0 || shape.k > kLargestK) return false;
  if (shape.k > kLongK && shape.n * shape.k > kMostLongWeights) return false;
  const core::cuda::DeviceScope scope(operation, gpu);
  return is_enabled(operation);
}

void run_matvec(const Gemm& gemm, const Fusions& fusions, StreamView stream) {
  const core::cuda::DeviceScope scope(gemm.operation, gemm.device);
  const bool is_tall = gemm.input.columns <= kLargestTallK &&
                       gemm.out.columns * weight_count(gemm.epilogue) % kTallRows == 0 &&
                       fusions.heads.head_dim % kTallRows == 0;
  (is_tall ? launch_matvec<kTallRows> : launch_matvec<kShortRows>)(gemm, fusions, stream);
}

}  // namespace griffin::nn::hopper
