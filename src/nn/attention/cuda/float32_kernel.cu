// portable_kernel.cuh's FlashAttention-2 for float32: both GEMMs on the CUDA cores, never in TF32.
// Scores keep mma.sync's layout, in which a thread uses each vector that it reads for several rows.
#include "nn/attention/cuda/portable_kernel.cuh"

namespace griffin::nn::attend {
namespace {

__device__ __forceinline__ float4 as_floats(uint4 bits) {
  return {__uint_as_float(bits.x), __uint_as_float(bits.y), __uint_as_float(bits.z),
          __uint_as_float(bits.w)};
}

template <class Layout>
struct Float32Products {
  using Tile = typename Layout::Tile;
  static constexpr int kOwnRows = 2 * Layout::kStrips;

  /// A thread owns every fourth vector of a row.
  static __device__ int acc_column(int i) {
    return i / 8 * 16 + 4 * quad_lane() + i / 4 % 2 * 2 + i % 2;
  }

  static __device__ __forceinline__ void add_scores(typename Layout::Scores& scores, Tile queries,
                                                    Tile keys) {
#pragma unroll 2
    for (int chunk = 0; chunk < Layout::kChunks; ++chunk) {
      float4 left[kOwnRows];
#pragma unroll
      for (int own = 0; own < kOwnRows; ++own) {
        left[own] = as_floats(queries.at(quad_index(), chunk, 8 * own));
      }
#pragma unroll
      for (int n = 0; n < Layout::kKeys / 4; ++n) {
        const float4 right = as_floats(keys.at(2 * quad_lane() + n % 2, chunk, n / 2 * 8));
#pragma unroll
        for (int own = 0; own < kOwnRows; ++own) {
          float& score = scores[own / 2][value_index(own % 2, n)];
          score = fmaf(left[own].y, right.y, fmaf(left[own].x, right.x, score));
          score = fmaf(left[own].w, right.w, fmaf(left[own].z, right.z, score));
        }
      }
    }
  }

  static __device__ __forceinline__ void add_values(typename Layout::Output& acc,
                                                    const typename Layout::Scores& weights,
                                                    Tile values) {
#pragma unroll 1
    for (int holder = 0; holder < 4; ++holder) {
#pragma unroll
      for (int n = 0; n < Layout::kKeys / 4; ++n) {
        float left[kOwnRows];
#pragma unroll
        for (int own = 0; own < kOwnRows; ++own) {
          left[own] = __shfl_sync(~0U, weights[own / 2][value_index(own % 2, n)], holder, 4);
        }
        add_value(acc, left, values.from(n / 2 * 8), 2 * holder + n % 2);
      }
    }
  }

 private:
  static __device__ __forceinline__ void add_value(typename Layout::Output& acc,
                                                   const float (&weights)[kOwnRows], Tile values,
                                                   int key) {
#pragma unroll
    for (int vector = 0; vector < Layout::kChunks / 4; ++vector) {
      const float4 right = as_floats(values.at(key, quad_lane(), 0, 4 * vector));
#pragma unroll
      for (int own = 0; own < kOwnRows; ++own) {
        float* sum = &acc[own / 2][value_index(own % 2, 4 * vector)];
        sum[0] = fmaf(weights[own], right.x, sum[0]);
        sum[1] = fmaf(weights[own], right.y, sum[1]);
        sum[4] = fmaf(weights[own], right.z, sum[4]);
        sum[5] = fmaf(weights[own], right.w, sum[5]);
      }
    }
  }
};

}  // namespace

SplitKernel find_float32_kernel(int head_dim, bool decoding) {
  return find_portable_kernel<DType::float32, Float32Products>(head_dim, decoding);
}

}  // namespace griffin::nn::attend
