// GEMV and skinny GEMM (M up to 16) with quantised weights, for any GPU from sm_80 up: mma.sync
// with the weights as its A, expanded in registers (fragments.cuh), after Marlin.
//
// Each block owns a share of the strips, and divides it among teams of warps (plan.h). The warps of
// a team take k-tiles in turn. Each streams its own through a ring of its own, so none waits for
// another until the team adds up its sums. Under PDL the rings fill while the kernel before runs.
//
// A lane takes a whole slice, where mma.sync would give it a part of each. So it reads one chunk
// and one group's constants for a tile. The input is permuted in the same way, and a dot product
// does not depend on the order.
#include "core/cuda/ptx/bulk_copy.cuh"
#include "core/cuda/ptx/mma.cuh"
#include "nn/common/cuda/pdl_launch.cuh"
#include "nn/dense/cuda/gemv_operands.cuh"
#include "nn/dense/cuda/quantized/fragments.cuh"
#include "nn/dense/cuda/quantized/kernels.h"

namespace griffin::nn::tiled {
namespace {

constexpr int kLanes = ptx::kWarpThreads;

struct Arguments {
  cuda::GemvOperands operands;
  Layout layout;
  GemvPlan plan;
};

/// A warp's place. threadIdx is its lane, its split and its team.
struct Role {
  __device__ explicit Role(const Arguments& arguments)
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

template <int kLeast = 0, int kMost = kMostGemvStages - 1>
__device__ __forceinline__ void wait_for_all_but(int pending) {
  constexpr int kMiddle = (kLeast + kMost) / 2;
  if constexpr (kLeast == kMost) {
    ptx::cp_async_wait<kLeast>();
  } else if (pending <= kMiddle) {
    wait_for_all_but<kLeast, kMiddle>(pending);
  } else {
    wait_for_all_but<kMiddle + 1, kMost>(pending);
  }
}

/// A warp's ring. A stage holds the records of its strips, and then their tiles.
template <Codes kCodes, bool kBulk>
class WeightStream {
 public:
  __device__ WeightStream(const Arguments& arguments, const Role& role, std::byte* memory)
      : layout_(arguments.layout),
        plan_(arguments.plan),
        memory_(memory),
        strips_(role.strips),
        k_tile_(role.split) {
    const ConstMatrix& matrix = role.is_gate() ? arguments.operands.gate : arguments.operands.weight;
    const auto* weight = static_cast<const std::byte*>(matrix.data) + (kBulk ? 0 : threadIdx.x * kChunkBytes);
    tiles_ = weight + (role.split * layout_.strips + role.first_strip) * tile_bytes(kCodes);
    records_ = weight + layout_.record_offset(0, role.first_strip);
    cuda::compute_now(tiles_, records_);
#if GRIFFIN_HOPPER_CODE
    if constexpr (kBulk) {
      __shared__ ptx::MBarrier barriers[kGemvWarps][kMostGemvStages];
      barriers_ = barriers[role.team * plan_.splits + role.split];
    }
#endif
#pragma unroll 1
    for (int stage = 0; stage < plan_.stages; ++stage) {
#if GRIFFIN_HOPPER_CODE
      if (kBulk && ptx::elect_one()) {
        barriers_[stage].initialize(1);
        ptx::fence_mbarrier_init();
      }
#endif
      request(stage);
    }
    __syncwarp();
  }

  __device__ __forceinline__ const std::byte* wait() const {
    if constexpr (kBulk) {
#if GRIFFIN_HOPPER_CODE
      barriers_[stage_].wait_or_trap(phase_);
#endif
    } else {
      wait_for_all_but(plan_.stages - 1);
      __syncwarp();
    }
    return memory_ + stage_ * plan_.stage_bytes;
  }

  __device__ __forceinline__ void release() {
    __syncwarp();
    request(stage_);
    if (++stage_ < plan_.stages) return;
    stage_ = 0;
    phase_ ^= 1;
  }

  [[nodiscard]] __device__ int tiles_at() const { return plan_.team_strips * layout_.record_bytes; }

 private:
  __device__ __forceinline__ void request(int stage) {
    if (k_tile_ < static_cast<int>(layout_.k_tiles)) {
      const auto strips = static_cast<unsigned>(layout_.strips);
      const std::byte* tiles = tiles_;
      const std::byte* records =
          records_ + std::uint64_t{strips * layout_.record_bytes} * (k_tile_ >> layout_.tile_shift);
      std::byte* to = memory_ + stage * plan_.stage_bytes;
      if constexpr (kBulk) {
#if GRIFFIN_HOPPER_CODE
        if (ptx::elect_one()) {
          const ptx::CachePolicy policy(true);
          ptx::MBarrier& full = barriers_[stage];
          full.arrive_expect_tx(strips_ * (tile_bytes(kCodes) + layout_.record_bytes));
          ptx::bulk_load(to + tiles_at(), tiles, strips_ * tile_bytes(kCodes), full, policy);
          ptx::bulk_load(to, records, strips_ * layout_.record_bytes, full, policy);
        }
#endif
      } else {
        to += threadIdx.x * kChunkBytes;
        if (threadIdx.x * kChunkBytes < strips_ * layout_.record_bytes)
          ptx::cp_async(*reinterpret_cast<uint4*>(to), records, true);
        to += tiles_at();
#pragma unroll
        for (int at = 0; at < kWarpStrips * tile_bytes(kCodes); at += kOctetBytes) {
          if (at / tile_bytes(kCodes) < strips_)
            ptx::cp_async(*reinterpret_cast<uint4*>(to + at), tiles + at, true);
        }
      }
    }
    if (!kBulk) ptx::cp_async_commit();
    k_tile_ += plan_.splits;
    tiles_ += std::uint64_t{static_cast<unsigned>(layout_.strips)} * (plan_.splits * unsigned{tile_bytes(kCodes)});
    cuda::compute_now(tiles_);
  }

  const Layout& layout_;
  const GemvPlan& plan_;
  std::byte* memory_;
  const std::byte* tiles_;
  const std::byte* records_;
  ptx::MBarrier* barriers_;
  int strips_;
  unsigned k_tile_;  ///< The next to request.
  int stage_ = 0;
  int phase_ = 0;
};

/// A lane's slice of one token of each octet.
template <int kOctets>
struct Inputs {
  uint4 halves[kOctets][2];

  /// The sums of tokens that do not exist are never used.
  __device__ __forceinline__ Inputs(const ConstMatrix& input, int k_tile) {
    const int column = k_tile * kTileColumns + threadIdx.x % kSlices * kSliceColumns;
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
      const int token =
          min(octet * kOctet + threadIdx.x / kSlices, static_cast<unsigned>(input.rows) - 1);
      const auto* slice =
          reinterpret_cast<const uint4*>(cuda::row_of<std::uint16_t>(input, token) + column);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        halves[octet][half] =
            column + half * kOctet < static_cast<int>(input.columns) ? slice[half] : uint4{};
      }
    }
  }
};

__device__ __forceinline__ std::uint32_t word_of(const uint4& chunk, int index) {
  return index == 0 ? chunk.x : index == 1 ? chunk.y : index == 2 ? chunk.z : chunk.w;
}

/// The results of a team, which its threads take in turns. With a gate, those of both teams do.
template <class Element>
class Results {
 public:
  __device__ Results(const Arguments& arguments, const Role& role)
      : operands_(arguments.operands),
        plan_(arguments.plan),
        role_(role),
        index_(((role.team & role.gated) * plan_.splits + role.split) * kLanes + threadIdx.x),
        row_bits_(role.strips > 2 ? 6 : role.strips + 3) {
    prepare();
  }

  /// `memory` is that of the block's first warp.
  __device__ __forceinline__ void write(const std::byte* memory) {
    const int team_bytes = plan_.splits * plan_.warp_bytes;
    memory += (role_.team & ~role_.gated) * team_bytes;
#pragma unroll 1
    while (token() < static_cast<int>(operands_.out.rows)) {
      const auto total = [&](const std::byte* sums) {
        sums += (token() * sums_pitch(plan_.team_strips) + row()) * sizeof(float);
        float sum = 0;
#pragma unroll 4
        for (int split = 0; split < plan_.splits; ++split)
          sum += *reinterpret_cast<const float*>(sums + split * plan_.warp_bytes);
        return sum;
      };
      if (pending_.exists())
        pending_.write(operands_.epilogue, total(memory), [&] { return total(memory + team_bytes); });
      index_ += plan_.splits * kLanes << role_.gated;
      prepare();
    }
  }

 private:
  [[nodiscard]] __device__ int token() const { return index_ >> row_bits_; }
  [[nodiscard]] __device__ int row() const { return index_ & ((1 << row_bits_) - 1); }

  __device__ __forceinline__ void prepare() {
    const int column = role_.first_strip * kStripRows + row();
    pending_ = {};
    if (token() < static_cast<int>(operands_.out.rows) && row() < role_.strips * kStripRows &&
        column < static_cast<int>(operands_.out.columns)) {
      pending_ = {operands_, token(), column};
    }
  }

  const cuda::GemvOperands& operands_;
  const GemvPlan& plan_;
  const Role& role_;
  int index_;
  int row_bits_;
  cuda::PendingResult<Element> pending_;
};

template <class Element, Codes kCodes, int kOctets, bool kBulk, bool kOneStep>
__global__ void __launch_bounds__(kGemvWarps* kLanes, 1)
    gemv_kernel(const __grid_constant__ Arguments arguments) {
  extern __shared__ __align__(128) std::byte memory[];
  const auto& [operands, layout, plan] = arguments;
  const Role role(arguments);
  if (role.strips <= 0) return;
  std::byte* const own = memory + (role.team * plan.splits + role.split) * plan.warp_bytes;
  WeightStream<kCodes, kBulk> weights(arguments, role, own);
  const int row = threadIdx.x / kSlices;
  const int slice = threadIdx.x % kSlices;
  const Expander<Element, kCodes, kOneStep> expander(layout, row);
  const auto record = [&](const std::byte* stage, int strip) {
    return stage + strip * layout.record_bytes;
  };

  int chunk_at = weights.tiles_at() + chunk_offset(row, slice);
  int pair = layout.pair_index(row, slice);
  cuda::compute_now(chunk_at, pair);
  cuda::pdl_wait();
  cuda::pdl_launch_dependents();
  Inputs<kOctets> next(operands.input, role.split);
  Results<Element> results(arguments, role);
  float acc[kWarpStrips][kOctets][4]{};
  const std::byte* stage = nullptr;
  int k_tile = role.split;
#pragma unroll 1
  do {
    const Inputs<kOctets> inputs = next;
    next = Inputs<kOctets>(operands.input, k_tile += plan.splits);
    stage = weights.wait();
    Group groups[kWarpStrips];
    expander.load(groups, [&](int strip) { return GroupPlace{record(stage, strip), pair}; });
    const std::byte* chunks = stage + chunk_at;
#pragma unroll
    for (int strip = 0; strip < kWarpStrips; ++strip, chunks += tile_bytes(kCodes)) {
      if (strip > 0 && strip >= role.strips) break;
      const uint4 upper = *reinterpret_cast<const uint4*>(chunks);
      const uint4 lower = *reinterpret_cast<const uint4*>(chunks + tile_bytes(kCodes) - kOctetBytes);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const Fragment a = expander.expand(word_of(upper, i), word_of(lower, i), groups[strip]);
#pragma unroll
        for (int octet = 0; octet < kOctets; ++octet) {
          const auto& [first, second] = inputs.halves[octet];
          ptx::mma_sync<core::cuda::kDTypeOf<Element>>(acc[strip][octet], a.pairs,
                                                       {word_of(first, i), word_of(second, i)});
        }
      }
    }
    weights.release();
  } while (k_tile < static_cast<int>(layout.k_tiles));

  float2 scales[kWarpStrips];
#pragma unroll
  for (int strip = 0; strip < kWarpStrips; ++strip)
    scales[strip] = expander.sum_scales(record(stage, strip));
  __syncwarp();
#pragma unroll
  for (int i = 0; i < kWarpStrips * kOctets * 4; ++i) {
    const int strip = i / (kOctets * 4);
    const int octet = i / 4 % kOctets;
    const bool is_lower = i / 2 % 2 != 0;
    const int token = octet * kOctet + 2 * slice + i % 2;
    if (strip >= role.strips || token >= static_cast<int>(operands.out.rows)) continue;
    reinterpret_cast<float*>(own)[token * sums_pitch(plan.team_strips) + strip * kStripRows + row +
                                  (is_lower ? kOctet : 0)] =
        acc[strip][octet][i % 4] * (is_lower ? scales[strip].y : scales[strip].x);
  }
  __syncthreads();
  results.write(memory);
}

}  // namespace

void run_gemv(const Gemm& gemm, const Layout& layout, const GemvPlan& plan, StreamView stream) {
  const auto kernel =
      dispatch(gemm.operation, gemm.out.dtype, layout.codes, [&]<class Element, Codes kCodes>() {
        const auto pick = [&]<bool kBulk, bool kOne>() {
          return gemm.out.rows <= kOctet ? &gemv_kernel<Element, kCodes, 1, kBulk, kOne>
                                         : &gemv_kernel<Element, kCodes, 2, kBulk, kOne>;
        };
        if constexpr (std::is_same_v<Element, __nv_bfloat16> && kCodes != Codes::fp8) {
          if constexpr (kCodes == Codes::nibbles) {
            if (plan.one_step) return plan.bulk ? pick.template operator()<true, true>() : pick.template operator()<false, true>();
          }
          if (plan.bulk) return pick.template operator()<true, false>();
        }
        return pick.template operator()<false, false>();
      });
  const int teams = plan.teams * weight_count(gemm.epilogue);
  cuda::launch_with_pdl({.operation = gemm.operation,
                         .kernel = "quantized_gemv",
                         .grid = static_cast<unsigned>(plan.blocks),
                         .block = dim3(kLanes, plan.splits, teams),
                         .shared_bytes = std::int64_t{teams} * plan.splits * plan.warp_bytes,
                         .stream = stream},
                        kernel, {cuda::GemvOperands(gemm), layout, plan});
}

}  // namespace griffin::nn::tiled
