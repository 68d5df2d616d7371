/// The arguments of the quantised product of one token, and its input's way to shared memory.
#pragma once

#include "nn/common/cuda/pdl_launch.cuh"
#include "nn/dense/cuda/fusions.cuh"
#include "nn/dense/cuda/quantized/fragments.cuh"
#include "nn/dense/cuda/quantized/plan.h"

namespace griffin::nn::tiled {

struct MatvecArguments {
  cuda::GemvOperands operands;
  Fusions fusions;
  Layout layout;
  MatvecPlan plan;

  /// The block's pair `slot` / 2 has this strip first or second. With a gate the first is the
  /// gate's.
  [[nodiscard]] __device__ unsigned strip_of(unsigned slot) const {
    const unsigned pair = blockIdx.x * plan.pairs + slot / 2;
    return plan.span == 0 ? pair : pair + (pair / plan.span + slot % 2) * plan.span;
  }
};

/// Writes the input to shared memory, and the sum of each 32 elements. The words of a slice's
/// halves alternate there, as the MMAs take them. In bfloat16 the elements are lifted by 2^64, or
/// their products with denormals would be float32's denormals too.
template <class Element>
class InputStager {
  static constexpr int kBatch = 7;  ///< The chunks that a thread has in flight.
  /// Only bfloat16 has the range to leave a norm's scale for the sums, which saves a barrier.
  static constexpr bool kIsWide = std::is_same_v<Element, __nv_bfloat16>;
  using Pack = cuda::Pack<Element>;

 public:
  __device__ explicit InputStager(const MatvecArguments& arguments)
      : input_(static_cast<const Pack*>(arguments.operands.input.data)),
        weights_(static_cast<const Pack*>(arguments.fusions.norm.weight)),
        norm_(arguments.fusions.norm),
        chunks_(static_cast<int>(arguments.operands.input.columns) / kOctet),
        padded_(static_cast<int>(arguments.layout.k_tiles) * kTileColumns / kOctet) {
    if (weights_ != nullptr && threadIdx.x * kOctet < chunks_)
      ptx::prefetch_l2(weights_ + threadIdx.x * kOctet);
  }

  /// It calls `meanwhile()` once its first loads are in flight.
  template <class Meanwhile>
  __device__ __forceinline__ void stage(uint4* staged, float* sums,
                                        const Meanwhile& meanwhile) const {
    Pack inputs[kBatch];
    Pack weights[kBatch];
    load(inputs, input_, 0);
    if (weights_ != nullptr) load(weights, weights_, 0);
    meanwhile();
    const float scale = !kIsWide && weights_ != nullptr ? measure(inputs) : 1;
    float squares = 0;
#pragma unroll 1
    for (int first = 0;;) {
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int chunk = first + i * blockDim.x + threadIdx.x;
        if (chunk - ptx::lane_index() >= padded_) break;
        Pack pack = inputs[i];
        if (weights_ != nullptr) {
          auto x = pack.floats();
          cuda::weigh(x, weights[i].floats(), squares);
          for (float& value : x.values) value *= scale;
          pack = Pack::rounded(x);
        }
        const float sum = sum_of_four_chunks(pack);
        const uint4 words = alternated(lifted(pack.bits));
        if (chunk < padded_) staged[chunk] = words;
        if (chunk < padded_ && chunk % 4 == 0) sums[chunk / 4] = sum;
      }
      if ((first += kBatch * blockDim.x) >= padded_) break;
      load(inputs, input_, first);
      if (weights_ != nullptr) load(weights, weights_, first);
    }
    if (kIsWide && weights_ != nullptr) share(squares);
    __syncthreads();
  }

  /// What the sums are still to be multiplied by. A whole warp calls it, after `stage`.
  [[nodiscard]] __device__ __forceinline__ float sum_scale() const {
    return kIsWide && weights_ != nullptr ? shared_scale() : 1;
  }

 private:
  __device__ __forceinline__ void load(Pack (&batch)[kBatch], const Pack* from, int first) const {
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int chunk = first + i * blockDim.x + threadIdx.x;
      batch[i].bits = chunk < chunks_ ? from[chunk].bits : uint4{};
    }
  }

  __device__ __forceinline__ static float sum_of_four_chunks(const Pack& chunk) {
    const auto x = chunk.floats();
    float sum = (x[0] + x[1] + (x[2] + x[3])) + (x[4] + x[5] + (x[6] + x[7]));
    sum += __shfl_xor_sync(~0U, sum, 1);
    return sum + __shfl_xor_sync(~0U, sum, 2);
  }

  __device__ __forceinline__ static uint4 lifted(uint4 words) {
    if (!kIsWide) return words;
    const auto lift = [](std::uint32_t bits) {
      const __nv_bfloat162 pair =
          __hmul2(reinterpret_cast<const __nv_bfloat162&>(bits), __float2bfloat162_rn(0x1p64F));
      return reinterpret_cast<const std::uint32_t&>(pair);
    };
    return {lift(words.x), lift(words.y), lift(words.z), lift(words.w)};
  }

  /// Two lanes trade words, so that each stores a whole chunk, with no bank conflict.
  __device__ __forceinline__ static uint4 alternated(uint4 own) {
    const bool is_first = threadIdx.x % 2 == 0;
    const std::uint32_t a = __shfl_xor_sync(~0U, is_first ? own.z : own.x, 1);
    const std::uint32_t b = __shfl_xor_sync(~0U, is_first ? own.w : own.y, 1);
    return is_first ? uint4{own.x, a, own.y, b} : uint4{a, own.z, b, own.w};
  }

  __device__ __forceinline__ static float sum_over_warp(float value) {
#pragma unroll
    for (int distance = ptx::kWarpThreads / 2; distance > 0; distance /= 2)
      value += __shfl_xor_sync(~0U, value, distance);
    return value;
  }

  __device__ __forceinline__ static float* squares_of_warps() {
    __shared__ float squares[kMostMatvecWarps];
    return squares;
  }

  __device__ __forceinline__ static void share(float squares) {
    squares = sum_over_warp(squares);
    if (ptx::lane_index() == 0) squares_of_warps()[threadIdx.x / ptx::kWarpThreads] = squares;
  }

  /// The norm's, once every warp has shared its squares.
  [[nodiscard]] __device__ __forceinline__ float shared_scale() const {
    const bool is_warp = ptx::lane_index() * ptx::kWarpThreads < blockDim.x;
    const float squares = sum_over_warp(is_warp ? squares_of_warps()[ptx::lane_index()] : 0);
    return cuda::norm_scale(norm_, __fdividef(squares, static_cast<float>(chunks_ * kOctet)));
  }

  /// The norm's scale, from a pass of its own.
  __device__ __forceinline__ float measure(const Pack (&first_batch)[kBatch]) const {
    float squares = 0;
    const auto add = [&](const Pack& pack) {
      for (const float x : pack.floats().values) squares = fmaf(x, x, squares);
    };
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (i * blockDim.x < chunks_) add(first_batch[i]);
    }
#pragma unroll 1
    for (int chunk = kBatch * blockDim.x + threadIdx.x; chunk < chunks_; chunk += blockDim.x)
      add(Pack{input_[chunk].bits});
    share(squares);
    __syncthreads();
    return shared_scale();
  }

  const Pack* input_;
  const Pack* weights_;  ///< The norm's, or null.
  const FusedNorm& norm_;
  int chunks_;
  int padded_;
};

}  // namespace griffin::nn::tiled
