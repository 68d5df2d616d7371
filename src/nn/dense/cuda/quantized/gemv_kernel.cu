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
#include "nn/dense/cuda/hopper/epilogues.cuh"
#include "nn/dense/cuda/quantized/fragments.cuh"
#include "nn/dense/cuda/quantized/gemv_stream.cuh"
#include "nn/dense/cuda/quantized/kernels.h"
#include "nn/dense/cuda/quantized/quads.cuh"

namespace griffin::nn::tiled {
namespace {

constexpr int kLanes = ptx::kWarpThreads;

/// A lane's slice of one token of each octet.
template <int kOctets>
struct Inputs {
  uint4 halves[kOctets][2];
};

/// Reads those of a warp's k-tiles in turn. The sums of tokens that do not exist are never used.
template <int kOctets>
class InputReader {
 public:
  __device__ InputReader(const GemvArguments& arguments, int first_tile)
      : stride_(arguments.plan.splits * kTileColumns) {
    const ConstMatrix& input = arguments.operands.input;
    const int column = first_tile * kTileColumns + threadIdx.x % kSlices * kSliceColumns;
    columns_left_ = static_cast<int>(input.columns) - column;
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
      const int token =
          min(octet * kOctet + threadIdx.x / kSlices, static_cast<unsigned>(input.rows) - 1);
      slices_[octet] = cuda::row_of<std::uint16_t>(input, token) + column;
      cuda::compute_now(slices_[octet]);
    }
  }

  __device__ __forceinline__ Inputs<kOctets> next() {
    Inputs<kOctets> inputs;
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        inputs.halves[octet][half] = half * kOctet < columns_left_
                                         ? reinterpret_cast<const uint4*>(slices_[octet])[half]
                                         : uint4{};
      }
      slices_[octet] += stride_;
    }
    columns_left_ -= stride_;
    return inputs;
  }

 private:
  const std::uint16_t* slices_[kOctets];
  int columns_left_;
  int stride_;
};

/// The results of a team, which its threads take in turns, four adjacent ones at a time. With a
/// gate, the threads of both teams do.
template <class Element>
class Results {
 public:
  /// After the PDL wait. The mainloop hides the latency of its loads.
  __device__ Results(const GemvArguments& arguments, const Role& role)
      : operands_(arguments.operands), plan_(arguments.plan), role_(role) {
    const int thread =
        ((role.team & role.gated) * plan_.splits + role.split) * kLanes + threadIdx.x;
    token_ = thread >> log_quads();
    row_ = (thread - (token_ << log_quads())) * 4;
    count_ =
        min(role.strips * kStripRows - row_, static_cast<int>(operands_.out.columns) - column());
    if (count_ <= 0) token_ = kGemvTokens;
    if (operands_.bias != nullptr && has_token())
      bias_ = load(static_cast<const Element*>(operands_.bias));
    load_residual();
  }

  /// `memory` is that of the block's first warp.
  __device__ __forceinline__ void write(const std::byte* memory) {
    const int team_bytes = plan_.splits * plan_.warp_bytes;
    memory += (role_.team & ~role_.gated) * team_bytes + row_ * sizeof(float);
#pragma unroll 1
    while (has_token()) {
      Element* const to = cuda::row_of<Element>(operands_.out, token_) + column();
      const std::byte* sums = memory + token_ * sums_pitch(plan_.team_strips) * sizeof(float);
      const Quad<Element> residual = residual_;
      token_ += (plan_.splits * kLanes << role_.gated) >> log_quads();
      load_residual();
      ptx::Accumulators<8> results = total(sums);
      if (role_.gated != 0) {
        const ptx::Accumulators<8> up = total(sums + team_bytes);
#pragma unroll
        for (int i = 0; i < 4; ++i)
          results.values[i] = cuda::silu(results.values[i]) * up.values[i];
      } else {
#pragma unroll
        for (int i = 0; i < 4; ++i) results.values[i] += bias_[i];
        hopper::activate<Element>(operands_.epilogue, results);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) results.values[i] += residual[i];
      if (is_whole(to)) {
        Quad<Element>::rounded(results.values).store(to);
      } else {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          if (i < count_) to[i] = Element(results.values[i]);
        }
      }
    }
  }

 private:
  [[nodiscard]] __device__ int log_quads() const { return plan_.team_strips == 2 ? 3 : 4; }
  [[nodiscard]] __device__ int column() const { return role_.first_strip * kStripRows + row_; }
  [[nodiscard]] __device__ bool has_token() const {
    return token_ < static_cast<int>(operands_.out.rows);
  }
  [[nodiscard]] __device__ bool is_whole(const Element* quad) const {
    return count_ >= 4 && reinterpret_cast<std::uintptr_t>(quad) % sizeof(Quad<Element>) == 0;
  }

  [[nodiscard]] __device__ __forceinline__ Quad<Element> load(const Element* row) const {
    const Element* from = row + column();
    if (is_whole(from)) return Quad<Element>::load(from);
    float values[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) values[i] = from[min(i, count_ - 1)];
    return Quad<Element>::rounded(values);
  }

  __device__ __forceinline__ void load_residual() {
    if (operands_.residual.data != nullptr && has_token())
      residual_ = load(cuda::row_of<Element>(operands_.residual, token_));
  }

  [[nodiscard]] __device__ __forceinline__ ptx::Accumulators<8> total(const std::byte* sums) const {
    float4 sum{};
#pragma unroll 4
    for (int split = 0; split < plan_.splits; ++split, sums += plan_.warp_bytes) {
      const auto part = read<float4>(sums, 0);
      sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
    }
    return {sum.x, sum.y, sum.z, sum.w};
  }

  const cuda::GemvOperands& operands_;
  const GemvPlan& plan_;
  const Role& role_;
  int token_;
  int row_;
  int count_;  ///< The results that exist, from its first on.
  Quad<Element> bias_{};
  Quad<Element> residual_{};
};

template <class Element, Codes kCodes, int kOctets, bool kOneStep = false>
__global__ void __launch_bounds__(kGemvWarps* kLanes, 1)
    gemv_kernel(const __grid_constant__ GemvArguments arguments) {
  extern __shared__ __align__(128) std::byte memory[];
  const auto& [operands, layout, plan] = arguments;
  const Role role(arguments);
  if (role.strips <= 0) return;
  std::byte* const own = memory + (role.team * plan.splits + role.split) * plan.warp_bytes;
  WeightStream<kCodes> weights(arguments, role, own);
  const int row = threadIdx.x / kSlices;
  const int slice = threadIdx.x % kSlices;
  const Expander<Element, kCodes, kOneStep> expander(layout, row);
  const auto record = [&](const std::byte* stage, int strip) {
    return stage + strip * layout.record_bytes;
  };

  int chunk_at = weights.tiles_at() + chunk_offset(row, slice);
  int pair = layout.pair_index(row, slice);
  cuda::compute_now(chunk_at, pair);
  InputReader<kOctets> reader(arguments, role.split);
  cuda::pdl_wait();
  cuda::pdl_launch_dependents();
  Inputs<kOctets> next = reader.next();
  Results<Element> results(arguments, role);
  float acc[kWarpStrips][kOctets][4]{};
  const std::byte* stage = nullptr;
  int k_tile = role.split;
#pragma unroll 1
  do {
    const Inputs<kOctets> inputs = next;
    next = reader.next();
    stage = weights.wait();
    Group groups[kWarpStrips];
    expander.load(groups, [&](int strip) { return GroupPlace{record(stage, strip), pair}; });
    const std::byte* chunks = stage + chunk_at;
    // Strips go in twos, so that their MMAs overlap. Nobody reads the sums of an absent one.
#pragma unroll
    for (int first = 0; first < kWarpStrips; first += 2) {
      if (first > 0 && first >= role.strips) break;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
#pragma unroll
        for (int strip = first; strip < first + 2; ++strip) {
          const std::byte* chunk = chunks + strip * tile_bytes(kCodes);
          const auto upper = read<uint4>(chunk, 0);
          const auto lower = read<uint4>(chunk + tile_bytes(kCodes) - kOctetBytes, 0);
          const Fragment a = expander.expand(word_of(upper, i), word_of(lower, i), groups[strip]);
#pragma unroll
          for (int octet = 0; octet < kOctets; ++octet) {
            const auto& [left, right] = inputs.halves[octet];
            ptx::mma_sync<core::cuda::kDTypeOf<Element>>(acc[strip][octet], a.pairs,
                                                         {word_of(left, i), word_of(right, i)});
          }
        }
      }
    }
    weights.release();
  } while ((k_tile += plan.splits) < static_cast<int>(layout.k_tiles));

  float2 scales[kWarpStrips];
#pragma unroll
  for (int strip = 0; strip < kWarpStrips; ++strip)
    scales[strip] = expander.sum_scales(record(stage, strip));
  __syncwarp();
#pragma unroll
  for (int i = 0; i < 2 * kOctets; ++i) {
    const int token = i / 2 * kOctet + 2 * slice + i % 2;
    float* const sums = reinterpret_cast<float*>(own) + token * sums_pitch(plan.team_strips) + row;
#pragma unroll
    for (int strip = 0; strip < kWarpStrips; ++strip) {
      if (strip >= 2 && plan.team_strips == 2) break;
      sums[strip * kStripRows] = acc[strip][i / 2][i % 2] * scales[strip].x;
      sums[strip * kStripRows + kOctet] = acc[strip][i / 2][2 + i % 2] * scales[strip].y;
    }
  }
  __syncthreads();
  results.write(memory);
}

}  // namespace

void run_gemv(const Gemm& gemm, const Layout& layout, const GemvPlan& plan, StreamView stream) {
  const auto kernel = dispatch(
      gemm.operation, gemm.out.dtype, layout.codes,
      [&]<class Element, Codes kCodes>(Element, CodesTag<kCodes>) {
        const bool is_narrow = gemm.out.rows <= kOctet;
        if constexpr (std::is_same_v<Element, __nv_bfloat16> && kCodes == Codes::nibbles) {
          if (takes_one_step(gemm.out.dtype, layout)) {
            return is_narrow ? &gemv_kernel<Element, kCodes, 1, true>
                             : &gemv_kernel<Element, kCodes, 2, true>;
          }
        }
        return is_narrow ? &gemv_kernel<Element, kCodes, 1> : &gemv_kernel<Element, kCodes, 2>;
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
