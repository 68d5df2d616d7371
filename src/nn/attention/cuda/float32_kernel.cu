// The portable kernel's products for float32, in full precision on the ordinary units. Scores keep
// the tensor cores' layout, in which a thread uses each vector that it reads for several rows.
#include "nn/attention/cuda/portable_kernel.cuh"

namespace griffin::nn::attend {
namespace {

__device__ __forceinline__ float4 as_floats(uint4 bits) {
  return {__uint_as_float(bits.x), __uint_as_float(bits.y), __uint_as_float(bits.z),
          __uint_as_float(bits.w)};
}

template <class Layout>
struct Float32Products {
  using Row = typename Layout::Row;
  static constexpr int kOwnRows = 2 * Layout::kStrips;

  /// A thread owns every fourth vector of a row.
  static __device__ int sum_column(int i) {
    return i / 8 * 16 + 4 * quad_lane() + i / 4 % 2 * 2 + i % 2;
  }

  static __device__ __forceinline__ void add_scores(typename Layout::Scores& scores,
                                                    const Row* queries, const Row* keys) {
#pragma unroll 2
    for (int chunk = 0; chunk < Layout::kChunks; ++chunk) {
      float4 left[kOwnRows];
#pragma unroll
      for (int own = 0; own < kOwnRows; ++own) {
        left[own] = as_floats(queries[8 * own + quad_index()].chunks[chunk]);
      }
#pragma unroll
      for (int n = 0; n < Layout::kKeys / 4; ++n) {
        const int key = column_of(value_index(0, n)) + 2 * quad_lane();
        const float4 right = as_floats(keys[key].chunks[chunk]);
#pragma unroll
        for (int own = 0; own < kOwnRows; ++own) {
          float& score = scores[own / 2][value_index(own % 2, n)];
          score = fmaf(left[own].y, right.y, fmaf(left[own].x, right.x, score));
          score = fmaf(left[own].w, right.w, fmaf(left[own].z, right.z, score));
        }
      }
    }
  }

  static __device__ __forceinline__ void add_values(typename Layout::Sums& sums,
                                                    const typename Layout::Scores& weights,
                                                    const Row* values) {
#pragma unroll 1
    for (int holder = 0; holder < 4; ++holder) {
#pragma unroll
      for (int n = 0; n < Layout::kKeys / 4; ++n) {
        float left[kOwnRows];
#pragma unroll
        for (int own = 0; own < kOwnRows; ++own) {
          left[own] = __shfl_sync(~0U, weights[own / 2][value_index(own % 2, n)], holder, 4);
        }
        add_value(sums, left, values[column_of(value_index(0, n)) + 2 * holder]);
      }
    }
  }

 private:
  static __device__ __forceinline__ void add_value(typename Layout::Sums& sums,
                                                   const float (&weights)[kOwnRows],
                                                   const Row& value) {
#pragma unroll
    for (int vector = 0; vector < Layout::kChunks / 4; ++vector) {
      const float4 right = as_floats(value.chunks[4 * vector + quad_lane()]);
#pragma unroll
      for (int own = 0; own < kOwnRows; ++own) {
        float* sum = &sums[own / 2][value_index(own % 2, 4 * vector)];
        sum[0] = fmaf(weights[own], right.x, sum[0]);
        sum[1] = fmaf(weights[own], right.y, sum[1]);
        sum[4] = fmaf(weights[own], right.z, sum[4]);
        sum[5] = fmaf(weights[own], right.w, sum[5]);
      }
    }
  }
};

}  // namespace

PortableKernel find_float32_kernel(int size, bool decoding) {
  return find_portable_kernel<DType::float32, Float32Products>(size, decoding);
}

}  // namespace griffin::nn::attend
