/// The quantised GEMM's epilogue for a wide tile with nothing but a bias, in a fraction of the
/// instructions. It works on the accumulators, stmatrix transposes the results, and TMA stores them
/// during the next tile. Use it only under `#if GRIFFIN_HOPPER_CODE`.
#pragma once

#include "core/cuda/ptx/mma.cuh"
#include "core/cuda/ptx/tma.cuh"
#include "nn/dense/cuda/quantized/gemm_epilogue.cuh"

namespace griffin::nn::tiled {

using Box = ptx::SwizzledTile<kBoxTokens>;

/// A warpgroup's. It fills one box while TMA empties the other.
struct Boxes {
  Box boxes[2];
  float token_scales[kWidestTile];
};

template <class Element, bool kFp8>
class DirectEpilogue {
 public:
  /// As GemmEpilogue's.
  __device__ __forceinline__ DirectEpilogue(const GemmArguments& arguments, int first_token,
                                            int first_feature)
      : arguments_(arguments), first_token_(first_token), first_feature_(first_feature) {
    const int feature = first_feature + warp() * kStripRows + ptx::lane_index() / 4;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if (arguments.bias != nullptr && feature + i * kOctet < arguments.out.columns)
        bias_[i] = static_cast<const Element*>(arguments.bias)[feature + i * kOctet];
      const int token =
          min(first_token + 2 * thread() + i, static_cast<int>(arguments.out.rows) - 1);
      if (kFp8) token_scales_[i] = arguments.token_scales[token];
    }
  }

  /// `barrier` is the warpgroup's own.
  __device__ __forceinline__ void write(const ptx::Accumulators<kWidestTile>& acc, float2 scales,
                                        Boxes& staging, int barrier) const {
    const auto sync = [&] { ptx::named_barrier_sync<kWarpgroupThreads>(barrier); };
    auto* const token_scales = reinterpret_cast<float2*>(staging.token_scales);
    if (kFp8) token_scales[thread()] = {token_scales_[0], token_scales_[1]};
    if (thread() == 0) ptx::tma_store_wait<0>();
    sync();
#pragma unroll
    for (int index = 0; index < kWidestTile / kBoxTokens; ++index) {
      if (index * kBoxTokens >= arguments_.plan.width) break;
      std::uint32_t pairs[kBoxTokens / 16][4];
#pragma unroll
      for (int i = 0; i < kBoxTokens / 4; ++i) {
        const int pair = index * kBoxTokens / 4 + i;
        const float scale = i % 2 == 0 ? scales.x : scales.y;
        float2 both{scale, scale};
        if (kFp8) {
          const float2 tokens = token_scales[pair / 2 * 4 + ptx::lane_index() % 4];
          both = {scale * tokens.x, scale * tokens.y};
        }
        pairs[i / 4][i % 4] = cuda::Pair<Element>::narrow(
            fmaf(acc.values[2 * pair], both.x, float(bias_[i % 2])),
            fmaf(acc.values[2 * pair + 1], both.y, float(bias_[i % 2])));
      }
      if (index >= 2) {
        if (thread() == 0) ptx::tma_store_wait<1>();
        sync();
      }
      Box& box = staging.boxes[index % 2];
#pragma unroll
      for (int square = 0; square < kBoxTokens / 16; ++square) {
        const int matrix = ptx::lane_index() / kOctet;
        const int token = 16 * square + matrix / 2 * kOctet + ptx::lane_index() % kOctet;
        ptx::stmatrix_trans(box.chunk(token, 2 * warp() + matrix % 2), pairs[square]);
      }
      ptx::fence_proxy_async();
      sync();
      if (thread() == 0) {
        ptx::tma_store(&box, arguments_.out_map,
                       {first_feature_, first_token_ + index * kBoxTokens});
        ptx::tma_store_commit();
      }
    }
  }

 private:
  __device__ static int thread() { return threadIdx.x % kWarpgroupThreads; }
  __device__ static int warp() { return thread() / ptx::kWarpThreads; }

  const GemmArguments& arguments_;
  int first_token_;
  int first_feature_;
  Element bias_[2]{};
  float token_scales_[2]{};
};

}  // namespace griffin::nn::tiled
