/// A warp of the quantised GEMV: its place, and the ring that brings its weights.
#pragma once

#include "core/cuda/ptx/bulk.cuh"
#include "core/cuda/ptx/mma.cuh"
#include "nn/common/cuda/pdl_launch.cuh"
#include "nn/dense/cuda/gemv_operands.cuh"
#include "nn/dense/cuda/quantized/plan.h"

namespace griffin::nn::tiled {

struct GemvArguments {
  cuda::GemvOperands operands;
  Layout layout;
  GemvPlan plan;
};

/// A warp's place. threadIdx is its lane, its split and its team.
struct Role {
  __device__ explicit Role(const GemvArguments& arguments)
      : gated(arguments.operands.epilogue == Epilogue::swiglu ? 1 : 0),
        split(__shfl_sync(~0U, threadIdx.y, 0)),
        team(__shfl_sync(~0U, threadIdx.z, 0)) {
    const GemvPlan& plan = arguments.plan;
    const int before = (team >> gated) * plan.team_strips;
    first_strip = blockIdx.x * plan.share + before;
    strips = min(min(plan.team_strips, plan.share - before),
                 static_cast<int>(arguments.layout.strips) - first_strip);
  }

  [[nodiscard]] __device__ bool is_gate() const { return (~team & gated) != 0; }

  int gated;  ///< 1 if teams come in twos, the gate's first.
  int split;
  int team;
  int first_strip;
  int strips;  ///< In the last block it may be 0 or less.
};

/// A stage holds the records of the warp's strips, and then their tiles. Hopper fills it by two
/// bulk copies, and any other GPU by cp.async.
template <Codes kCodes>
class WeightStream {
 public:
  __device__ WeightStream(const GemvArguments& arguments, const Role& role, std::byte* memory)
      : layout_(arguments.layout),
        plan_(arguments.plan),
        memory_(memory),
        strips_(role.strips),
        k_tile_(role.split) {
    const cuda::GemvOperands& operands = arguments.operands;
    const auto* weight =
        static_cast<const std::byte*>(role.is_gate() ? operands.gate.data : operands.weight.data);
    tiles_ = weight + (role.split * layout_.strips + role.first_strip) * tile_bytes(kCodes);
    records_ = weight + layout_.record_offset(0, role.first_strip);
    cuda::compute_now(tiles_, records_);
#if GRIFFIN_HOPPER_CODE
    __shared__ ptx::MBarrier barriers[kGemvWarps][kGemvStages];
    full_ = ptx::with_known_address(barriers[role.team * plan_.splits + role.split]);
    if (ptx::elect_one()) {
      for (int stage = 0; stage < kGemvStages; ++stage) full_[stage].initialize(1);
      ptx::fence_mbarrier_init();
    }
    __syncwarp();
#endif
#pragma unroll 1
    for (int stage = 0; stage < kGemvStages; ++stage) request(stage);
    __syncwarp();
  }

  __device__ __forceinline__ const std::byte* wait() const {
    const std::byte* const stage = memory_ + stage_ * plan_.stage_bytes;
#if GRIFFIN_HOPPER_CODE
    if (plan_.is_bulk) {
      full_[stage_].wait_or_trap(phase_);
      return stage;
    }
#endif
    ptx::cp_async_wait<kGemvStages - 1>();
    __syncwarp();
    return stage;
  }

  __device__ __forceinline__ void release() {
    __syncwarp();
    request(stage_);
    if (++stage_ < kGemvStages) return;
    stage_ = 0;
    phase_ ^= 1;
  }

  [[nodiscard]] __device__ int tiles_at() const { return plan_.team_strips * layout_.record_bytes; }

 private:
  __device__ __forceinline__ void request(int stage) {
    const auto strips = static_cast<unsigned>(layout_.strips);
    if (k_tile_ < static_cast<unsigned>(layout_.k_tiles)) {
      copy(stage, records_ + std::uint64_t{strips * layout_.record_bytes} *
                                 (k_tile_ >> layout_.tile_shift));
    }
    if (!plan_.is_bulk) ptx::cp_async_commit();
    k_tile_ += plan_.splits;
    tiles_ += std::uint64_t{strips} * (plan_.splits * unsigned{tile_bytes(kCodes)});
    cuda::compute_now(tiles_);
  }

  __device__ __forceinline__ void copy(int stage, const std::byte* records) {
    std::byte* const to = memory_ + stage * plan_.stage_bytes;
    const int record_bytes = strips_ * layout_.record_bytes;
#if GRIFFIN_HOPPER_CODE
    if (plan_.is_bulk) {
      if (!ptx::elect_one()) return;
      const ptx::CachePolicy policy(/*streamed=*/true);
      full_[stage].arrive_expect_tx(strips_ * tile_bytes(kCodes) + record_bytes);
      ptx::bulk_load(to + tiles_at(), tiles_, strips_ * tile_bytes(kCodes), full_[stage], policy);
      return ptx::bulk_load(to, records, record_bytes, full_[stage], policy);
    }
#endif
    const int own = threadIdx.x * kChunkBytes;
    if (own < record_bytes) ptx::cp_async(*reinterpret_cast<uint4*>(to + own), records + own, true);
#pragma unroll
    for (int at = 0; at < kWarpStrips * tile_bytes(kCodes); at += kOctetBytes) {
      if (at / tile_bytes(kCodes) >= strips_) break;
      ptx::cp_async(*reinterpret_cast<uint4*>(to + tiles_at() + own + at), tiles_ + own + at, true);
    }
  }

  const Layout& layout_;
  const GemvPlan& plan_;
  std::byte* memory_;
  const std::byte* tiles_;  ///< Of the next k-tile to request.
  const std::byte* records_;
  ptx::MBarrier* full_ = nullptr;
  int strips_;
  unsigned k_tile_;
  int stage_ = 0;
  int phase_ = 0;
};

}  // namespace griffin::nn::tiled
