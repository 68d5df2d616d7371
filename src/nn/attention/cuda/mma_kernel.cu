// portable_kernel.cuh's FlashAttention-2 for 16-bit types: both GEMMs on mma.sync, fed by ldmatrix.
// P never leaves the registers, since S's fragments are laid out as the next A operand.
#include "nn/attention/cuda/portable_kernel.cuh"

namespace griffin::nn::attend {
namespace {

using Fragment = std::uint32_t[4];

/// Adds a 16x16x16 product to eight accumulators a thread.
template <DType kType>
__device__ __forceinline__ void add_product(float* acc, const Fragment& left,
                                            const Fragment& right) {
  ptx::mma_sync<kType>(acc, left, {right[0], right[1]});
  ptx::mma_sync<kType>(acc + 4, left, {right[2], right[3]});
}

template <class Layout>
struct MmaProducts {
  using Tile = typename Layout::Tile;
  static constexpr int kStrips = Layout::kStrips;

  static __device__ int acc_column(int i) { return column_of(i) + 2 * quad_lane(); }

  static __device__ __forceinline__ void add_scores(typename Layout::Scores& scores, Tile queries,
                                                    Tile keys) {
    const int lane = ptx::lane_index();
#pragma unroll
    for (int chunk = 0; chunk < Layout::kChunks; chunk += 2) {
      Fragment left[kStrips];
#pragma unroll
      for (int strip = 0; strip < kStrips; ++strip) {
        ptx::ldmatrix(left[strip], queries.at(lane % 16, lane / 16, strip * kMmaRows, chunk));
      }
#pragma unroll
      for (int key = 0; key < Layout::kKeys; key += 16) {
        Fragment right;
        ptx::ldmatrix(right, keys.at(lane / 16 * 8 + lane % 8, lane / 8 % 2, key, chunk));
#pragma unroll
        for (int strip = 0; strip < kStrips; ++strip) {
          add_product<Layout::kType>(&scores[strip][key / 2], left[strip], right);
        }
      }
    }
  }

  static __device__ __forceinline__ void add_values(typename Layout::Output& acc,
                                                    const typename Layout::Scores& weights,
                                                    Tile values) {
    const int lane = ptx::lane_index();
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
        ptx::ldmatrix_trans(right, values.at(lane % 16, lane / 16, key, chunk));
#pragma unroll
        for (int strip = 0; strip < kStrips; ++strip) {
          add_product<Layout::kType>(&acc[strip][4 * chunk], left[strip], right);
        }
      }
    }
  }
};

}  // namespace

SplitKernel find_mma_kernel(DType dtype, int head_dim, bool decoding) {
  return core::dispatch(kOperation, core::kHalfTypes, dtype, [&]<DType kType>(core::Tag<kType>) {
    return find_portable_kernel<kType, MmaProducts>(head_dim, decoding);
  });
}

}  // namespace griffin::nn::attend
