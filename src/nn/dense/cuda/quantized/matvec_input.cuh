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

/// Products of bfloat16's denormals would be float32's too, so the input is this many times larger.
template <class Element>
constexpr float kLift = std::is_same_v<Element, __half> ? 1 : 0x1p64F;

/// Writes the input to shared memory, normalised and lifted, and the sum of each 32 elements. The
/// words of a slice's halves alternate there, as the MMAs take them.
template <class Element>
class InputStager {
  static constexpr int kBatch = 7;  ///< The chunks that a thread has in flight.
  using Pack = cuda::Pack<Element>;

 public:
  __device__ explicit InputStager(const MatvecArguments& arguments)
      : input_(static_cast<const Pack*>(arguments.operands.input.data)),
        norm_(static_cast<const Pack*>(arguments.fusions.norm.weight)),
        eps_(arguments.fusions.norm.eps),
        chunks_(static_cast<int>(arguments.operands.input.columns) / kOctet),
        padded_(static_cast<int>(arguments.layout.k_tiles) * kTileColumns / kOctet) {
    if (norm_ != nullptr && threadIdx.x * kOctet < chunks_)
      ptx::prefetch_l2(norm_ + threadIdx.x * kOctet);
  }

  /// It calls `meanwhile()` once its first loads are in flight.
  template <class Meanwhile>
  __device__ __forceinline__ void stage(std::uint32_t* staged, float* sums,
                                        const Meanwhile& meanwhile) const {
    Pack inputs[kBatch];
    Pack weights[kBatch];
    load(inputs, input_, 0);
    if (norm_ != nullptr) load(weights, norm_, 0);
    meanwhile();
    const float scale = norm_ != nullptr ? norm_scale(inputs) : 1;
#pragma unroll 1
    for (int first = 0;;) {
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int chunk = first + i * blockDim.x + threadIdx.x;
        if (chunk - ptx::lane_index() >= padded_) break;
        auto x = inputs[i].floats();
        if (norm_ != nullptr) {
          const auto weight = weights[i].floats();
#pragma unroll
          for (int k = 0; k < kOctet; ++k) x[k] = x[k] * scale * weight[k];
          x = Pack::rounded(x).floats();
        }
        float sum = 0;
#pragma unroll
        for (int k = 0; k < kOctet; ++k) {
          sum += x[k];
          x[k] *= kLift<Element>;
        }
        sum += __shfl_xor_sync(~0U, sum, 1);
        sum += __shfl_xor_sync(~0U, sum, 2);
        const uint4 words = Pack::rounded(x).bits;
#pragma unroll
        for (int word = 0; word < 4; ++word) {
          if (chunk < padded_) staged[chunk / 2 * 8 + 2 * word + chunk % 2] = word_of(words, word);
        }
        if (chunk < padded_ && chunk % 4 == 0) sums[chunk / 4] = sum;
      }
      if ((first += kBatch * blockDim.x) >= padded_) break;
      load(inputs, input_, first);
      if (norm_ != nullptr) load(weights, norm_, first);
    }
    __syncthreads();
  }

 private:
  __device__ __forceinline__ void load(Pack (&batch)[kBatch], const Pack* from, int first) const {
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int chunk = first + i * blockDim.x + threadIdx.x;
      batch[i].bits = chunk < chunks_ ? from[chunk].bits : uint4{};
    }
  }

  __device__ __forceinline__ float norm_scale(const Pack (&first_batch)[kBatch]) const {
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
    const auto over_warp = [](float value) {
#pragma unroll
      for (int distance = ptx::kWarpThreads / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(~0U, value, distance);
      return value;
    };
    __shared__ float of_warp[ptx::kWarpThreads];
    of_warp[threadIdx.x / ptx::kWarpThreads] = over_warp(squares);
    __syncthreads();
    squares = over_warp(
        ptx::lane_index() * ptx::kWarpThreads < blockDim.x ? of_warp[ptx::lane_index()] : 0);
    return rsqrtf(__fdividef(squares, static_cast<float>(chunks_ * kOctet)) + eps_);
  }

  const Pack* input_;
  const Pack* norm_;
  float eps_;
  int chunks_;
  int padded_;
};

}  // namespace griffin::nn::tiled
