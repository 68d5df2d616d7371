/// The fitted GEMM's epilogue. Accumulators go to shared memory as float32, a row a token,
/// whichever way round wgmma had them. With split-K, TMA then sends each block its share of the
/// rows. One short loop serves every tile: it adds up the partial results in a fixed order, and
/// writes whole rows. Use it only under `#if GRIFFIN_HOPPER_CODE`.
#pragma once

#include <cstring>

#include "core/cuda/ptx/mbarrier.cuh"
#include "nn/common/cuda/pdl_launch.cuh"
#include "nn/dense/cuda/hopper/epilogues.cuh"
#include "nn/dense/cuda/hopper/fitted_kernel.h"

namespace griffin::nn::hopper {

/// Where a block's tile lies, and its place in its cluster.
struct FittedBlock {
  __device__ explicit FittedBlock(const FittedArguments& arguments) {
    const FittedPlan& plan = arguments.plan;
    const int rank = ptx::cccl::get_sreg_cluster_ctarank();
    const int x = ptx::cccl::get_sreg_clusterid_x();
    const int y = blockIdx.y;
    const TileCoord cluster = arguments.x_is_tokens ? TileCoord{x, y} : TileCoord{y, x};
    sharer = rank & (plan.sharers - 1);
    split = rank >> plan.sharers / 2;
    const auto tile = [&](int position, Multicast operand) {
      return plan.multicast == operand ? position * plan.sharers + sharer : position;
    };
    first_token = tile(cluster.row, Multicast::weights) * plan.tokens;
    first_feature = tile(cluster.column, Multicast::input) * arguments.features;
    first_step = split * arguments.steps + min(split, arguments.longer_splits);
    steps = arguments.steps + (split < arguments.longer_splits ? 1 : 0);
  }

  int sharer;
  int split;
  int first_token;
  int first_feature;
  int first_step;
  int steps;
};

/// A block's partial results: one tile for each turn. After them comes its inbox, with its share of
/// the rows of each other split's tiles.
struct PartialTiles {
  __device__ PartialTiles(const FittedArguments& arguments, void* memory)
      : values(static_cast<float*>(memory)),
        pitch(arguments.plan.partial_pitch()),
        size(pitch * arguments.plan.partial_rows()),
        share(pitch * arguments.split_rows),
        turns(arguments.plan.turns()) {}

  /// From `values` to where split `own` finds its share of a tile of `split`.
  [[nodiscard]] __device__ int offset_of(int own, int split, int turn) const {
    if (split == own) return turn * size + own * share;
    return turns * size + ((split > own ? split - 1 : split) * turns + turn) * share;
  }

  /// What a split gets of one tile. The last may get less than the others, or nothing.
  [[nodiscard]] __device__ int bytes_for(int split) const {
    return max(min(share, size - split * share), 0) * sizeof(float);
  }

  /// By a whole warp, once every block of the cluster has stored its tiles.
  __device__ __forceinline__ void send(const FittedPlan& plan, const FittedBlock& block, int to,
                                       ptx::MBarrier& inbox) const {
    if (to >= plan.splits || to == block.split || bytes_for(to) == 0 || !ptx::elect_one()) return;
    const int rank = to * plan.sharers + block.sharer;
#pragma unroll 1
    for (int turn = 0; turn < turns; ++turn) {
      ptx::copy_to_remote(values + offset_of(to, to, turn), bytes_for(to),
                          ptx::remote_address(values + offset_of(to, block.split, turn), rank),
                          ptx::remote_address(&inbox, rank));
    }
  }

  /// A warp's accumulators, whose first is at `a_row` of wgmma's A.
  template <int kN>
  __device__ __forceinline__ void store(const ptx::Accumulators<kN>& acc, bool swapped, int turn,
                                        int a_row) const {
    const int row = a_row + ptx::lane_index() / 4;
    const int column = ptx::lane_index() % 4 * 2;
    if (swapped) {
      float* even = values + turn * size + column * pitch + row;
      float* odd = even + pitch;
#pragma unroll
      for (int i = 0; i < kN / 2; i += 4, even += 8 * pitch, odd += 8 * pitch) {
        even[0] = acc.values[i];
        odd[0] = acc.values[i + 1];
        even[8] = acc.values[i + 2];
        odd[8] = acc.values[i + 3];
      }
    } else {
      float* const own = values + turn * size + row * pitch + column;
#pragma unroll
      for (int i = 0; i < kN / 2; i += 2) {
        *reinterpret_cast<float2*>(own + i / 2 % 2 * 8 * pitch + i / 4 * 8) = {acc.values[i],
                                                                               acc.values[i + 1]};
      }
    }
  }

  float* values;
  int pitch;
  int size;
  int share;  ///< Of a tile, for each split.
  int turns;
};

/// The splits divide a tile's tokens. A thread keeps to one group of features, and goes down the
/// rows a batch at a time. Little else hides behind this code, so it counts its instructions.
template <class Element>
class FittedEpilogue {
 public:
  __device__ FittedEpilogue(const FittedArguments& arguments, const FittedBlock& block,
                            const PartialTiles& partials, int thread)
      : arguments_(arguments), partials_(partials), split_(block.split) {
    const int pass_row = __umulhi(thread, arguments.groups_reciprocal);
    const int feature = thread * kFeatureGroup - pass_row * arguments.features;
    const int row = block.split * arguments.split_rows + pass_row;
    const int tokens =
        min(arguments.plan.tokens, static_cast<int>(arguments.out.rows) - block.first_token);
    column_ = block.first_feature + feature;
    token_ = block.first_token + row;
    const bool has_work = pass_row < arguments.pass_rows && column_ < arguments.out.columns;
    rows_left_ = has_work ? min(tokens, (block.split + 1) * arguments.split_rows) - row : 0;
    sums_ = partials.values + pass_row * partials.pitch + feature;
    sums_step_ = arguments.pass_rows * partials.pitch;
    out_ = cuda::row_of<Element>(arguments.out, token_) + column_;
    cuda::compute_now(rows_left_);
    cuda::compute_now(out_);
  }

  /// Before the mainloop, which hides the latency: loads the bias, and has the residual in L2.
  __device__ __forceinline__ void prepare() {
    if (arguments_.bias != nullptr && rows_left_ > 0) {
      bias_ =
          *reinterpret_cast<const uint2*>(static_cast<const Element*>(arguments_.bias) + column_);
    }
    constexpr int kSector = 32 / sizeof(Element);
    if (arguments_.residual.data == nullptr || column_ % kSector != 0) return;
#pragma unroll 1
    for (int row = 0; row < rows_left_; row += arguments_.pass_rows)
      ptx::prefetch_l2(residual_at(row));
  }

  __device__ __forceinline__ void finish() {
    const bool has_residual = arguments_.residual.data != nullptr;
    const std::int64_t out_step = arguments_.pass_rows * arguments_.out.pitch;
    uint2 residuals[kBatch] = {};
    if (has_residual) load_residuals(residuals);
#pragma unroll 1
    while (rows_left_ > 0) {
      Batch results = load_sums(0);
      if (arguments_.bias != nullptr) {
#pragma unroll
        for (int i = 0; i < kBatch; ++i) add(results, i, widen(bias_));
      }
      if (arguments_.epilogue == Epilogue::swiglu) {
        const Batch up = load_sums(arguments_.features);
#pragma unroll
        for (int i = 0; i < kFeatureGroup * kBatch; ++i) {
          results.values[i] = cuda::silu(results.values[i]) * up.values[i];
        }
      } else {
        activate<Element>(arguments_.epilogue, results);
      }
      if (has_residual) {
#pragma unroll
        for (int i = 0; i < kBatch; ++i) add(results, i, widen(residuals[i]));
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i, out_ += out_step) {
        const float* const own = &results.values[kFeatureGroup * i];
        const uint2 bits{cuda::Pair<Element>::narrow(own[0], own[1]),
                         cuda::Pair<Element>::narrow(own[2], own[3])};
        // A plain assignment is split into two stores.
        if (has_row(i)) __stwb(reinterpret_cast<uint2*>(out_), bits);
      }
      rows_left_ -= kBatch * arguments_.pass_rows;
      token_ += kBatch * arguments_.pass_rows;
      sums_ += kBatch * sums_step_;
      if (has_residual) load_residuals(residuals);
    }
  }

 private:
  static constexpr int kBatch = 4;
  using Batch = ptx::Accumulators<2 * kFeatureGroup * kBatch>;

  [[nodiscard]] __device__ bool has_row(int i) const {
    return i * arguments_.pass_rows < rows_left_;
  }

  [[nodiscard]] __device__ const uint2* residual_at(int row) const {
    return reinterpret_cast<const uint2*>(cuda::row_of<Element>(arguments_.residual, token_ + row) +
                                          column_);
  }

  __device__ __forceinline__ void load_residuals(uint2 (&bits)[kBatch]) const {
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (has_row(i)) bits[i] = *residual_at(i * arguments_.pass_rows);
    }
  }

  static __device__ __forceinline__ float4 widen(uint2 bits) {
    const float2 low = cuda::Pair<Element>::widen(bits.x);
    const float2 high = cuda::Pair<Element>::widen(bits.y);
    return {low.x, low.y, high.x, high.y};
  }

  static __device__ __forceinline__ void add(Batch& sums, int i, float4 vector) {
    sums.values[kFeatureGroup * i] += vector.x;
    sums.values[kFeatureGroup * i + 1] += vector.y;
    sums.values[kFeatureGroup * i + 2] += vector.z;
    sums.values[kFeatureGroup * i + 3] += vector.w;
  }

  /// From `left` further into the tile. A row that the thread lacks repeats its first.
  __device__ __forceinline__ Batch load_sums(int left) const {
    const auto at = [&](int i) { return sums_ + left + (has_row(i) ? i * sums_step_ : 0); };
    const int first = partials_.offset_of(split_, 0, 0);
    Batch sums;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const float4 vector = *reinterpret_cast<const float4*>(at(i) + first);
      std::memcpy(&sums.values[kFeatureGroup * i], &vector, sizeof(vector));
    }
    const int alternates = partials_.turns - 1;
#pragma unroll 4
    for (int tile = 1; tile < arguments_.plan.splits << alternates; ++tile) {
      const int offset = partials_.offset_of(split_, tile >> alternates, tile & alternates);
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        add(sums, i, *reinterpret_cast<const float4*>(at(i) + offset));
      }
    }
    return sums;
  }

  const FittedArguments& arguments_;
  const PartialTiles& partials_;
  int split_;
  int column_;
  int sums_step_;
  uint2 bias_{};
  // Of the next row that the thread finishes.
  int token_;
  int rows_left_;  ///< Of the split's, from that one on.
  float* sums_;
  Element* out_;
};

}  // namespace griffin::nn::hopper
