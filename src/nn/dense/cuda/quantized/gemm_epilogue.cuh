/// The quantised GEMM's epilogue. The accumulators have a weight row in each of their rows, so they
/// go through shared memory, 32 tokens at a time, to be transposed. That also brings a gate's sums
/// to the thread that has up's, and every split's to one block. Use it only under
/// `#if GRIFFIN_HOPPER_CODE`.
#pragma once

#include "core/cuda/ptx/wgmma.cuh"
#include "nn/dense/cuda/hopper/epilogues.cuh"
#include "nn/dense/cuda/quantized/gemm_arguments.h"
#include "nn/dense/cuda/quantized/quads.cuh"

namespace griffin::nn::tiled {

inline constexpr int kWarpgroupThreads = ptx::kWarpgroupWarps * ptx::kWarpThreads;

/// A warpgroup's sums for 32 tokens. The gap after each keeps its writers in different banks.
struct alignas(16) Slab {
  float sums[kNarrowestTile][ptx::kWgmmaM + 4];

  /// The accumulators of slab `kIndex`, times the scales of their two rows.
  template <int kIndex, int kWidth>
  __device__ __forceinline__ void store(const ptx::Accumulators<kWidth>& acc, float2 scales) {
    const int row =
        threadIdx.x % kWarpgroupThreads / ptx::kWarpThreads * kStripRows + ptx::lane_index() / 4;
    constexpr int kCount = kNarrowestTile / 2;
    // Otherwise the compiler works out every slab's products ahead, and runs out of registers.
    asm volatile("" : "+f"(scales.x), "+f"(scales.y));
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const bool is_lower = i / 2 % 2 != 0;
      sums[i / 4 * kOctet + ptx::lane_index() % 4 * 2 + i % 2][row + (is_lower ? kOctet : 0)] =
          acc.values[kIndex * kCount + i] * (is_lower ? scales.y : scales.x);
    }
  }

  /// Registers can't be indexed, so it bisects.
  template <int kWidth, int kLeast = 0, int kMost = kWidth / kNarrowestTile - 1>
  __device__ __forceinline__ void store(int index, const ptx::Accumulators<kWidth>& acc,
                                        float2 scales) {
    constexpr int kMiddle = (kLeast + kMost) / 2;
    if constexpr (kLeast == kMost) {
      store<kLeast>(acc, scales);
    } else if (index <= kMiddle) {
      store<kWidth, kLeast, kMiddle>(index, acc, scales);
    } else {
      store<kWidth, kMiddle + 1, kMost>(index, acc, scales);
    }
  }
};

/// A thread's part in it: four adjacent features, of four tokens of each slab. With a gate it has
/// two tokens, and the sums of both matrices.
template <class Element, bool kFp8>
class GemmEpilogue {
  static constexpr int kQuads = 4;

 public:
  /// Before the mainloop, which hides the latency of its loads. The feature is the warpgroup's
  /// first.
  __device__ __forceinline__ GemmEpilogue(const GemmArguments& arguments, int first_token,
                                          int first_feature)
      : arguments_(arguments),
        is_gated_(arguments.epilogue == Epilogue::swiglu),
        first_token_(first_token),
        feature_(first_feature + column()) {
    if (arguments.bias != nullptr && exists())
      bias_ = Quad<Element>::load(static_cast<const Element*>(arguments.bias) + feature_);
    if (kFp8) token_scale_ = load_token_scale(first_token);
    if (arguments.residual.data == nullptr || first_feature >= arguments.out.columns) return;
    const int end = min(first_token + arguments.plan.width, tokens());
#pragma unroll 1
    for (int token = first_token + thread(); token < end; token += kWarpgroupThreads)
      ptx::prefetch_l2(cuda::row_of<Element>(arguments.residual, token) + first_feature);
  }

  /// Those with a token that exists.
  [[nodiscard]] __device__ int slabs() const {
    return core::ceil_div(min(arguments_.plan.width, tokens() - first_token_), kNarrowestTile);
  }

  /// Writes slab `index`, which `fetch()` returns. They come in order. With split-K, it adds up
  /// those at the same address of every block of the cluster.
  template <class Fetch>
  __device__ __forceinline__ void write(int index, bool is_own, const Fetch& fetch) {
    const int top = first_token_ + index * kNarrowestTile;
    const float token_scales = token_scale_;
    if (kFp8) token_scale_ = load_token_scale(top + kNarrowestTile);
    if (!is_own) return;
    const bool has_residual = arguments_.residual.data != nullptr;
    Quad<Element> residuals[kQuads]{};
    if (has_residual) {
#pragma unroll
      for (int quad = 0; quad < kQuads; ++quad) {
        if (exists() && top + row(quad) < tokens())
          residuals[quad] = Quad<Element>::load(at(arguments_.residual, top + row(quad)));
      }
    }

    ptx::Accumulators<8 * kQuads> results = add_up(fetch());
    float(&values)[4 * kQuads] = results.values;
#pragma unroll
    for (int quad = 0; quad < kQuads; ++quad) {
      const float scale = kFp8 ? __shfl_sync(~0U, token_scales, row(quad)) : 1;
#pragma unroll
      for (int i = 0; i < 4; ++i)
        values[4 * quad + i] = fmaf(values[4 * quad + i], scale, bias_[i]);
    }
    if (is_gated_) {
#pragma unroll
      for (int i = 0; i < 2 * kQuads; ++i)
        values[i] = cuda::silu(values[i]) * values[i + 2 * kQuads];
    } else {
      hopper::activate<Element>(arguments_.epilogue, results);
    }
    if (has_residual) {
#pragma unroll
      for (int i = 0; i < 4 * kQuads; ++i) values[i] += residuals[i / 4][i % 4];
    }
#pragma unroll
    for (int quad = 0; quad < kQuads; ++quad) {
      if (!exists() || top + row(quad) >= tokens() || (is_gated_ && quad >= 2)) continue;
      Quad<Element>::rounded(&values[4 * quad]).store(at(arguments_.out, top + row(quad)));
    }
  }

 private:
  __device__ static int thread() { return threadIdx.x % kWarpgroupThreads; }
  [[nodiscard]] __device__ int tokens() const { return arguments_.out.rows; }
  [[nodiscard]] __device__ bool exists() const {
    return feature_ < static_cast<int>(arguments_.out.columns);
  }
  [[nodiscard]] __device__ int column() const { return thread() % (is_gated_ ? 8 : 16) * 4; }
  [[nodiscard]] __device__ int row(int quad) const {
    return is_gated_ ? thread() / 8 + quad % 2 * 16 : thread() / 16 + quad * 8;
  }

  template <class Void>
  [[nodiscard]] __device__ auto* at(const BasicMatrix<Void>& matrix, int token) const {
    return cuda::row_of<Element>(matrix, token) + feature_;
  }

  /// A lane holds the scale of one token of a slab.
  [[nodiscard]] __device__ float load_token_scale(int top) const {
    return arguments_.token_scales[min(top + ptx::lane_index(), tokens() - 1)];
  }

  [[nodiscard]] __device__ __forceinline__ ptx::Accumulators<8 * kQuads> add_up(
      const Slab& slab) const {
    const auto load = [&](const Slab& from, int quad) {
      const int left = column() + (is_gated_ && quad >= 2 ? ptx::kWgmmaM / 2 : 0);
      return *reinterpret_cast<const cuda::Floats<4>*>(
          __builtin_assume_aligned(&from.sums[row(quad)][left], 16));
    };
    ptx::Accumulators<8 * kQuads> results{};
    if (arguments_.plan.splits == 1) {
#pragma unroll
      for (int quad = 0; quad < kQuads; ++quad) {
        const cuda::Floats<4> four = load(slab, quad);
#pragma unroll
        for (int i = 0; i < 4; ++i) results.values[4 * quad + i] = four[i];
      }
      return results;
    }
#pragma unroll 2
    for (int split = 0; split < arguments_.plan.splits; ++split) {
      const auto& remote = *static_cast<const Slab*>(__cluster_map_shared_rank(&slab, split));
#pragma unroll
      for (int quad = 0; quad < kQuads; ++quad) {
        const cuda::Floats<4> four = load(remote, quad);
#pragma unroll
        for (int i = 0; i < 4; ++i) results.values[4 * quad + i] += four[i];
      }
    }
    return results;
  }

  const GemmArguments& arguments_;
  bool is_gated_;
  int first_token_;
  int feature_;
  Quad<Element> bias_{};
  float token_scale_ = 1;
};

}  // namespace griffin::nn::tiled
