/// Adding up the sums of a cluster whose blocks divide one tile's depth. Use it only under
/// `#if GRIFFIN_HOPPER_CODE`.
#pragma once

#include "core/cuda/ptx/wgmma.cuh"

namespace griffin::nn::hopper {

/// One warpgroup of each block has sums for the tile. Warp w of block w % blocks finishes the rows
/// of every block's warp w, and the others send it their sums.
template <int kWidth, int kStrips>
class DepthSplit {
  static constexpr int kQuads = kWidth / 8;

 public:
  /// One warp's sums.
  using Parcel = float4[kStrips * kQuads][kWarpThreads];

  /// By one thread, before `publish_barriers`.
  __device__ void initialize(int rank, int blocks) {
    const int finishers = (kWarpgroupWarps - rank + blocks - 1) / blocks;
    received_.initialize(1);
    received_.arrive_expecting(finishers * (blocks - 1) * sizeof(Parcel));
  }

  /// Returns whether this warp is to finish its rows, in which case `strips` hold the totals.
  /// Every thread of the cluster calls it or ends. `room` must be free once they all have.
  __device__ __forceinline__ bool add_up(Sums<kWidth> (&strips)[kStrips], void* room, int warp,
                                         int rank, int blocks) {
    Parcel* const parcels = static_cast<Parcel*>(room) + warp / blocks * blocks;
    const int finisher = warp % blocks;
    meet_cluster();
    if (rank != finisher) {
      const std::uint32_t first = address_in_block(&parcels[rank][0][lane_index()], finisher);
      const std::uint32_t barrier = address_in_block(&received_, finisher);
      for_each_quad(strips, [&](int i, const float* sums) {
        send({sums[0], sums[1], sums[2], sums[3]}, first + i * sizeof(parcels[0][0]), barrier);
      });
      return false;
    }
    // Its own sums wait among the others, so that every row is added in the same order.
    for_each_quad(strips, [&](int i, const float* sums) {
      parcels[rank][i][lane_index()] = {sums[0], sums[1], sums[2], sums[3]};
    });
#pragma unroll
    for (Sums<kWidth>& sums : strips) sums = {};
    received_.wait_or_trap(0);
#pragma unroll 1
    for (int from = 0; from < blocks; ++from) {
      for_each_quad(strips, [&](int i, float* sums) {
        const float4 quad = parcels[from][i][lane_index()];
        sums[0] += quad.x;
        sums[1] += quad.y;
        sums[2] += quad.z;
        sums[3] += quad.w;
      });
    }
    return true;
  }

 private:
  template <class Visit>
  __device__ __forceinline__ static void for_each_quad(Sums<kWidth> (&strips)[kStrips],
                                                       const Visit& visit) {
#pragma unroll
    for (int i = 0; i < kStrips * kQuads; ++i) visit(i, &strips[i / kQuads].values[i % kQuads * 4]);
  }

  Barrier received_;
};

}  // namespace griffin::nn::hopper
