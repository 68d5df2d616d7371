/// Split-K within a cluster: its blocks divide one tile's K, and reduce their partial accumulators
/// through distributed shared memory, in a fixed order.
/// Use it only under `#if GRIFFIN_HOPPER_CODE`.
#pragma once

#include "core/cuda/ptx/mbarrier.cuh"
#include "core/cuda/ptx/wgmma.cuh"

namespace griffin::nn::hopper {

/// One warpgroup of each block has accumulators for the tile. Warp w of block w % blocks finishes
/// the rows of every block's warp w, and the others send it their accumulators.
template <int kN, int kStrips>
class SplitK {
  static constexpr int kVectors = kN / 8;

 public:
  /// One warp's.
  using PartialAccumulator = float4[kStrips * kVectors][ptx::kWarpThreads];

  /// By one thread, before `cluster_sync_after_init`.
  __device__ void initialize(int rank, int blocks) {
    const int finishers = (ptx::kWarpgroupWarps - rank + blocks - 1) / blocks;
    received_.initialize(1);
    received_.arrive_expect_tx(finishers * (blocks - 1) * sizeof(PartialAccumulator));
  }

  /// Returns whether this warp is to finish its rows, in which case `strips` hold the totals.
  /// Every thread of the cluster calls it or ends. `room` must be free once they all have.
  __device__ __forceinline__ bool reduce(ptx::Accumulators<kN> (&strips)[kStrips], void* room,
                                         int warp, int rank, int blocks) {
    PartialAccumulator* const partials =
        static_cast<PartialAccumulator*>(room) + warp / blocks * blocks;
    const int finisher = warp % blocks;
    ptx::cluster_sync_relaxed();
    if (rank != finisher) {
      const std::uint32_t first =
          ptx::remote_address(&partials[rank][0][ptx::lane_index()], finisher);
      const std::uint32_t barrier = ptx::remote_address(&received_, finisher);
      for_each_vector(strips, [&](int i, const float* acc) {
        ptx::st_async({acc[0], acc[1], acc[2], acc[3]}, first + i * sizeof(partials[0][0]),
                      barrier);
      });
      return false;
    }
    // Its own accumulators wait among the others, so that every row is added in the same order.
    for_each_vector(strips, [&](int i, const float* acc) {
      partials[rank][i][ptx::lane_index()] = {acc[0], acc[1], acc[2], acc[3]};
    });
#pragma unroll
    for (ptx::Accumulators<kN>& acc : strips) acc = {};
    received_.wait_or_trap(0);
#pragma unroll 1
    for (int from = 0; from < blocks; ++from) {
      for_each_vector(strips, [&](int i, float* acc) {
        const float4 vector = partials[from][i][ptx::lane_index()];
        acc[0] += vector.x;
        acc[1] += vector.y;
        acc[2] += vector.z;
        acc[3] += vector.w;
      });
    }
    return true;
  }

 private:
  template <class Visit>
  __device__ __forceinline__ static void for_each_vector(ptx::Accumulators<kN> (&strips)[kStrips],
                                                         const Visit& visit) {
#pragma unroll
    for (int i = 0; i < kStrips * kVectors; ++i)
      visit(i, &strips[i / kVectors].values[i % kVectors * 4]);
  }

  ptx::MBarrier received_;
};

}  // namespace griffin::nn::hopper
