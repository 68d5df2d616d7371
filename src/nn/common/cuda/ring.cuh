#pragma once

#include "core/cuda/ptx/mbarrier.cuh"

namespace griffin::nn::hopper {

/// A multistage pipeline in shared memory, like CUTLASS's PipelineTmaAsync. A producer fills the
/// stages by TMA and consumer warps read them in the same order, through a full and an empty
/// barrier each. With multicast, producers write to each other's blocks, so a stage is empty only
/// once the consumers of all those blocks have released it.
template <class Stage, int kStages>
class Ring {
 public:
  /// A position in the ring. The producer and each consumer keep their own. They may all use fewer
  /// `stages`, down to two.
  struct Cursor {
    int index = 0;
    int phase = 0;  ///< The parity of the barriers.

    __device__ void advance(int stages = kStages) {
      if (++index < stages) return;
      index = 0;
      phase ^= 1;
    }

    /// `count` is at most `stages`.
    __device__ void advance_by(int count, int stages) {
      if ((index += count) < stages) return;
      index -= stages;
      phase ^= 1;
    }

    __device__ void skip(unsigned count, unsigned stages) {
      phase ^= (index + count) / stages % 2;
      index = (index + count) % stages;
    }
  };

  /// By `kWarps` whole warps, before `cluster_sync_after_init`. A warp takes 35 ns for each
  /// barrier, however many of its lanes help, so the warps share them. A stage is filled by
  /// `producers`, each of which acquires it for its own bytes, and is empty after `releases`.
  template <int kWarps>
  __device__ void initialize(int warp, int releases, int producers = 1, int stages = kStages) {
    if (!ptx::elect_one()) return;
#pragma unroll 1
    for (int index = warp; index < stages; index += kWarps) {
      full_[index].initialize(producers);
      empty_[index].initialize(releases);
    }
  }

  __device__ Stage& operator[](Cursor at) { return stages_[at.index]; }

  /// The producer waits for an empty stage. Returns the full barrier, for its TMA loads to signal.
  __device__ ptx::MBarrier& acquire(Cursor at, int bytes = sizeof(Stage)) {
    empty_[at.index].wait_or_trap(at.phase ^ 1);
    full_[at.index].arrive_expect_tx(bytes);
    return full_[at.index];
  }

  /// The same, for a producer that arrives at the full barrier by itself.
  __device__ ptx::MBarrier& wait_empty(Cursor at) {
    empty_[at.index].wait_or_trap(at.phase ^ 1);
    return full_[at.index];
  }

  /// The producer's tail: it waits until every stage is empty, so that the block outlives remote
  /// arrivals at its barriers. If any consumer hangs, this wait traps.
  __device__ void drain(Cursor at, int stages = kStages) {
    for (int count = 0; count < stages; ++count, at.advance(stages)) {
      empty_[at.index].wait_or_trap(at.phase ^ 1);
    }
  }

  __device__ const Stage& wait_full(Cursor at) {
    full_[at.index].wait(at.phase);
    return stages_[at.index];
  }

  /// By every lane of a consumer warp, to the `blocks` of the cluster that share the stage.
  __device__ void release(Cursor at, int first_rank, int blocks) {
    if (ptx::lane_index() < blocks) empty_[at.index].arrive_remote(first_rank + ptx::lane_index());
  }

  /// Likewise, in a block that is in no cluster.
  __device__ void release(Cursor at) {
    if (ptx::lane_index() == 0) empty_[at.index].arrive();
  }

  /// Each lane's arrival counts, and covers its own reads. racecheck needs that for a stage that
  /// bulk copies fill: it does not carry a __syncwarp over to one lane's arrival.
  __device__ void release_by_lane(Cursor at) { empty_[at.index].arrive(); }

 private:
  Stage stages_[kStages];
  ptx::MBarrier full_[kStages];
  ptx::MBarrier empty_[kStages];
};

}  // namespace griffin::nn::hopper
