/// The fitted GEMM's epilogue. Accumulators go to shared memory as float32, a row a token,
/// whichever way round wgmma had them. One short loop then serves every tile: it adds up the
/// cluster's partial results in a fixed order, and writes whole rows. Use it only under `#if
/// GRIFFIN_HOPPER_CODE`.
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
    const TileCoord cluster = arguments.order[ptx::cccl::get_sreg_clusterid_x()];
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

/// A block's partial results: one tile for each turn. The pitches avoid bank conflicts.
struct PartialTiles {
  __device__ PartialTiles(const FittedPlan& plan, void* memory)
      : values(static_cast<float*>(memory)),
        pitch(plan.swapped ? plan.strips() * kStripRows + 4 : plan.weight_rows | 8),
        size(pitch * (plan.swapped ? plan.tokens : plan.strips() * kStripRows)) {}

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
};

/// The splits divide a tile's tokens. A thread keeps to one group of features, and goes down the
/// rows a batch at a time. Little else hides behind this code, so it counts its instructions.
template <class Element>
class FittedEpilogue {
 public:
  __device__ FittedEpilogue(const FittedArguments& arguments, const FittedBlock& block,
                            const PartialTiles& partials, int thread)
      : arguments_(arguments), sharer_(block.sharer), tile_size_(partials.size) {
    const int pass_row = __umulhi(thread, arguments.groups_reciprocal);
    const int feature = thread * kFeatureGroup - pass_row * arguments.features;
    const int row = block.split * arguments.split_rows + pass_row;
    const int tokens =
        min(arguments.plan.tokens, static_cast<int>(arguments.out.rows) - block.first_token);
    column_ = block.first_feature + feature;
    token_ = block.first_token + row;
    const bool has_work = pass_row < arguments.pass_rows && column_ < arguments.out.columns;
    rows_left_ = has_work ? min(tokens, (block.split + 1) * arguments.split_rows) - row : 0;
    sums_ = partials.values + row * partials.pitch + feature;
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

  /// Adds up the cluster's partial results for this thread's rows, into its own first tile.
  __device__ __forceinline__ void reduce_splits() const {
    const int count = arguments_.plan.splits * arguments_.plan.turns();
#pragma unroll 1
    for (int half = 0; half < weight_count(arguments_.epilogue); ++half) {
      float* const sums = sums_ + half * arguments_.features;
      if (count <= 2) {
        reduce<8, 2>(sums, count);
      } else if (count <= 4) {
        reduce<4, 4>(sums, count);
      } else if (count <= 8) {
        reduce<2, 8>(sums, count);
      } else {
        reduce<1, 2 * kLargestFittedCluster>(sums, count);
      }
    }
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
    Batch sums;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const float4 vector = *reinterpret_cast<const float4*>(at(i));
      std::memcpy(&sums.values[kFeatureGroup * i], &vector, sizeof(vector));
    }
    if (arguments_.plan.splits == 1 && arguments_.plan.turns() == 2) {
#pragma unroll
      for (int i = 0; i < kBatch; ++i)
        add(sums, i, *reinterpret_cast<const float4*>(at(i) + tile_size_));
    }
    return sums;
  }

  /// With the loads of kRows rows of up to kMost partial results in flight together. They are
  /// counted through the turns and then the splits.
  template <int kRows, int kMost>
  __device__ __forceinline__ void reduce(float* sums, int count) const {
    const int alternates = arguments_.plan.turns() - 1;
    const int stride = arguments_.pass_rows;
    std::uint32_t sources[kMost];
#pragma unroll
    for (int j = 0; j < kMost; ++j) {
      const int split = min(j, count - 1) >> alternates;
      sources[j] = ptx::remote_address(sums + (j & alternates) * tile_size_,
                                       split * arguments_.plan.sharers + sharer_);
    }
#pragma unroll 1
    for (int row = 0, offset = 0; row < rows_left_;
         row += kRows * stride, offset += kRows * sums_step_) {
      float4 loaded[kRows][kMost] = {};
#pragma unroll
      for (int i = 0; i < kRows * kMost; ++i) {
        if (row + i / kMost * stride >= rows_left_ || i % kMost >= count) continue;
        loaded[i / kMost][i % kMost] =
            ptx::ld_remote(sources[i % kMost] + (offset + i / kMost * sums_step_) * sizeof(float));
      }
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        if (row + i * stride >= rows_left_) break;
        float4 total = loaded[i][0];
#pragma unroll
        for (int j = 1; j < kMost; ++j) {
          const float4 next = loaded[i][j];
          total = {total.x + next.x, total.y + next.y, total.z + next.z, total.w + next.w};
        }
        *reinterpret_cast<float4*>(sums + offset + i * sums_step_) = total;
      }
    }
  }

  const FittedArguments& arguments_;
  int sharer_;
  int tile_size_;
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
