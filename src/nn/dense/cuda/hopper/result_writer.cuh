/// The end of the GEMM's epilogue: stmatrix to shared memory, and a TMA store from there. Use it
/// only under `#if GRIFFIN_HOPPER_CODE`.
#pragma once

#include "core/cuda/ptx/mma.cuh"
#include "core/cuda/ptx/tma.cuh"
#include "core/cuda/ptx/wgmma.cuh"
#include "nn/common/cuda/packs.cuh"
#include "nn/dense/cuda/hopper/gemm_kernel.h"

namespace griffin::nn::hopper {

/// 16-bit results in shared memory, swizzled as TMA expects rows of this length.
template <int kColumns>
struct alignas(1024) Slab {
  static constexpr int kRowChunks = kColumns / 8;
  uint4 chunks[kSlabRows][kRowChunks];

  __device__ void* chunk(int row, int index) {
    return &chunks[row][index ^ (row * kRowChunks / 8 % kRowChunks)];
  }
};

/// A thread's part of a slab. Four pairs make 16 x 16 results.
template <int kColumns>
struct RoundedResults {
  std::uint32_t squares[kColumns / 16][4];
};

template <class Element, int kColumns>
__device__ __forceinline__ RoundedResults<kColumns> rounded(
    const ptx::Accumulators<kColumns>& results) {
  RoundedResults<kColumns> pairs;
#pragma unroll
  for (int i = 0; i < kColumns / 4; ++i) {
    pairs.squares[i / 4][i % 4] =
        cuda::Pair<Element>::narrow(results.values[2 * i], results.values[2 * i + 1]);
  }
  return pairs;
}

/// Writes one warp's results. It fills one slab while TMA empties the others, and never
/// waits for another warp.
template <int kColumns, int kSlabs>
class ResultWriter {
 public:
  __device__ ResultWriter(const CUtensorMap& out, Slab<kColumns> (&slabs)[kSlabs])
      : out_(out), slabs_(slabs) {}

  /// Shared memory has to outlive the TMA stores that read it.
  __device__ ~ResultWriter() { ptx::tma_store_wait<0>(); }

  __device__ __forceinline__ void write(const RoundedResults<kColumns>& results, int row,
                                        int column) {
    Slab<kColumns>& slab = slabs_[next_];
    next_ = next_ == kSlabs - 1 ? 0 : next_ + 1;
    ptx::tma_store_wait<kSlabs - 1>();
    __syncwarp();
#pragma unroll
    for (int square = 0; square < kColumns / 16; ++square) {
      ptx::stmatrix(slab.chunk(ptx::lane_index() % 16, 2 * square + ptx::lane_index() / 16),
                    results.squares[square]);
    }
    ptx::fence_proxy_async();
    __syncwarp();
    if (ptx::elect_one()) {
      ptx::tma_store(&slab, out_, {column, row});
      ptx::tma_store_commit();
    }
  }

 private:
  const CUtensorMap& out_;
  Slab<kColumns>* slabs_;
  int next_ = 0;
};

}  // namespace griffin::nn::hopper
