// The portable kernel's products for 16-bit types, on mma.sync.
#include "nn/attention/cuda/portable_kernel.cuh"

namespace griffin::nn::attend {
namespace {

using hopper::lane_index;
using Fragment = std::uint32_t[4];

/// A warp reads four 8x8 matrices. Lane l gives the address of row l % 8 of matrix l / 8.
__device__ __forceinline__ void load_matrices(Fragment& pairs, const uint4& row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
               : "r"(hopper::shared_address(&row)));
}

__device__ __forceinline__ void load_transposed_matrices(Fragment& pairs, const uint4& row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
               : "r"(hopper::shared_address(&row)));
}

/// Adds a 16x16x16 product to eight sums a thread.
template <DType kType>
__device__ __forceinline__ void add_product(float* sums, const Fragment& left,
                                            const Fragment& right) {
  cuda::add_warp_product<kType>(sums, left, {right[0], right[1]});
  cuda::add_warp_product<kType>(sums + 4, left, {right[2], right[3]});
}

template <class Layout>
struct MmaProducts {
  using Tile = typename Layout::Tile;
  static constexpr int kStrips = Layout::kStrips;

  static __device__ int sum_column(int i) { return column_of(i) + 2 * quad_lane(); }

  static __device__ __forceinline__ void add_scores(typename Layout::Scores& scores, Tile queries,
                                                    Tile keys) {
    const int lane = lane_index();
#pragma unroll
    for (int chunk = 0; chunk < Layout::kChunks; chunk += 2) {
      Fragment left[kStrips];
#pragma unroll
      for (int strip = 0; strip < kStrips; ++strip) {
        load_matrices(left[strip], queries.at(lane % 16, lane / 16, strip * kMmaRows, chunk));
      }
#pragma unroll
      for (int key = 0; key < Layout::kKeys; key += 16) {
        Fragment right;
        load_matrices(right, keys.at(lane / 16 * 8 + lane % 8, lane / 8 % 2, key, chunk));
#pragma unroll
        for (int strip = 0; strip < kStrips; ++strip) {
          add_product<Layout::kType>(&scores[strip][key / 2], left[strip], right);
        }
      }
    }
  }

  static __device__ __forceinline__ void add_values(typename Layout::Sums& sums,
                                                    const typename Layout::Scores& weights,
                                                    Tile values) {
    const int lane = lane_index();
#pragma unroll
    for (int key = 0; key < Layout::kKeys; key += 16) {
      Fragment left[kStrips];
#pragma unroll
      for (int i = 0; i < 4 * kStrips; ++i) {
        const float* pair = &weights[i / 4][key / 2 + i % 4 * 2];
        left[i / 4][i % 4] = round_pair<Layout::kType>(pair[0], pair[1]);
      }
#pragma unroll
      for (int chunk = 0; chunk < Layout::kChunks; chunk += 2) {
        Fragment right;
        load_transposed_matrices(right, values.at(lane % 16, lane / 16, key, chunk));
#pragma unroll
        for (int strip = 0; strip < kStrips; ++strip) {
          add_product<Layout::kType>(&sums[strip][4 * chunk], left[strip], right);
        }
      }
    }
  }
};

}  // namespace

PortableKernel find_mma_kernel(DType dtype, int size, bool decoding) {
  return dtype == DType::float16
             ? find_portable_kernel<DType::float16, MmaProducts>(size, decoding)
             : find_portable_kernel<DType::bfloat16, MmaProducts>(size, decoding);
}

}  // namespace griffin::nn::attend
