#pragma once

#include "core/cuda/ptx/primitives.cuh"

namespace griffin::nn::hopper {

/// Stages in shared memory, which a producer fills through the copy engine and consumer warps read
/// in the same order. Producers write to each other's blocks, so a stage is free only once the
/// consumers of all those blocks have released it.
template <class Stage, int kStages>
class Ring {
 public:
  /// Where one party has got to. Each keeps its own. All may agree to use fewer `stages`, down to
  /// two.
  struct Cursor {
    int index = 0;
    int lap = 0;  ///< Modulo 2.

    __device__ void advance(int stages = kStages) {
      if (++index < stages) return;
      index = 0;
      lap ^= 1;
    }

    __device__ void skip(unsigned count, unsigned stages) {
      lap ^= (index + count) / stages % 2;
      index = (index + count) % stages;
    }
  };

  /// By one thread, before `publish_barriers`.
  __device__ void initialize(int consumer_warps, int cluster) {
    for (int index = 0; index < kStages; ++index) {
      filled_[index].initialize(1);
      freed_[index].initialize(consumer_warps * cluster);
    }
  }

  __device__ Stage& operator[](Cursor at) { return stages_[at.index]; }

  /// The producer waits for a free stage. The copies that fill it must report to the result.
  __device__ Barrier& claim(Cursor at, int bytes = sizeof(Stage)) {
    freed_[at.index].wait_or_trap(at.lap ^ 1);
    filled_[at.index].arrive_expecting(bytes);
    return filled_[at.index];
  }

  /// The producer's last act, which keeps the block alive while others may still signal it. It
  /// also makes the producer wait on every consumer, so its deadline guards them all.
  __device__ void drain(Cursor at, int stages = kStages) {
    for (int count = 0; count < stages; ++count, at.advance(stages)) {
      freed_[at.index].wait_or_trap(at.lap ^ 1);
    }
  }

  __device__ const Stage& wait_until_filled(Cursor at) {
    filled_[at.index].wait(at.lap);
    return stages_[at.index];
  }

  /// By every lane of a consumer warp, to the `blocks` of the cluster that share the stage.
  __device__ void release(Cursor at, int first_rank, int blocks) {
    if (lane_index() < blocks) freed_[at.index].arrive_in_block(first_rank + lane_index());
  }

  /// Likewise, in a block that is in no cluster.
  __device__ void release(Cursor at) {
    if (lane_index() == 0) freed_[at.index].arrive();
  }

 private:
  Stage stages_[kStages];
  Barrier filled_[kStages];
  Barrier freed_[kStages];
};

}  // namespace griffin::nn::hopper
