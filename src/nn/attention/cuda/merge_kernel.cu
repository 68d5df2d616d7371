// The second half of Flash-Decoding (Dao et al., 2023): it rescales the partial results of a row's
// KV splits to their common maximum, and adds them in a fixed order. A warp takes 16 columns of a
// row, and each of its quads every eighth split, so all loads are in flight at once.
#include "nn/attention/cuda/split_results.cuh"

namespace griffin::nn::attend {
namespace {

constexpr int kQuads = ptx::kWarpThreads / 4;
constexpr int kOwnSplits = kMostSplits / kQuads;

__device__ __forceinline__ float sum_over_quads(float value) {
#pragma unroll
  for (int distance = 4; distance < ptx::kWarpThreads; distance *= 2) {
    value += __shfl_xor_sync(~0U, value, distance);
  }
  return value;
}

template <DType kType>
__global__ void __launch_bounds__(kMergeWarps* ptx::kWarpThreads)
    merge_splits(const __grid_constant__ SplitArguments arguments) {
  const Problem& problem = arguments.problem;
  const Shape& shape = problem.shape;
  const int splits = arguments.splits;
  const int row_warps = (shape.value_dim + kMergeColumns - 1) / kMergeColumns;
  const int warp = blockIdx.x * kMergeWarps + ptx::warp_index();
  const int row = warp / row_warps;
  const int column = warp % row_warps * kMergeColumns + 4 * quad_lane();
  const int head = row / arguments.served.most;
  Position query{head / shape.heads, head % shape.heads, row % arguments.served.most};
  cuda::compute_now(query.batch, query.head, query.index);
  if (arguments.holds_next) cuda::pdl_wait();
  cuda::pdl_sync();
  if (query.batch >= shape.batch) return;
  const Sequence sequence = problem.sequence(query.batch);
  if (!arguments.served.contains(sequence.queries) || query.index >= sequence.queries) return;

  float2 statistics[kOwnSplits];
  float4 acc[kOwnSplits];
  float maximum = kHidden;
#pragma unroll
  for (int i = 0; i < kOwnSplits; ++i) {
    const int split = i * kQuads + quad_index();
    const std::int64_t slot = std::int64_t{row} * splits + split;
    statistics[i] = {kHidden, 0};
    acc[i] = {};
    if (split < splits && column < shape.value_dim) {
      statistics[i] = arguments.partials.statistics[slot];
      acc[i] = *reinterpret_cast<const float4*>(arguments.partials.acc + slot * shape.value_dim +
                                                column);
    }
  }
#pragma unroll
  for (int i = 0; i < kOwnSplits; ++i) maximum = fmaxf(maximum, statistics[i].x);
#pragma unroll
  for (int distance = 4; distance < ptx::kWarpThreads; distance *= 2) {
    maximum = fmaxf(maximum, __shfl_xor_sync(~0U, maximum, distance));
  }

  float total = 0;
  float4 sum{};
#pragma unroll
  for (int i = 0; i < kOwnSplits; ++i) {
    const float factor = power_of_two((statistics[i].x - origin_for(maximum)) * kLog2E);
    total += factor * statistics[i].y;
    add_scaled(sum, factor, acc[i]);
  }
  const float normalizer = normalizer_for(sum_over_quads(total));
  sum = {sum_over_quads(sum.x), sum_over_quads(sum.y), sum_over_quads(sum.z),
         sum_over_quads(sum.w)};
  if (quad_index() != 0 || column >= shape.value_dim) return;
  void* out = problem.out[problem.query_row(sequence, query.head, query.index)];
  store_pair<kType>(out, column, sum.x * normalizer, sum.y * normalizer);
  store_pair<kType>(out, column + 2, sum.z * normalizer, sum.w * normalizer);
}

}  // namespace

SplitKernel find_merge_kernel(DType dtype) {
  return core::dispatch(kOperation, core::kFloatTypes, dtype,
                        []<DType kType>(core::Tag<kType>) { return &merge_splits<kType>; });
}

}  // namespace griffin::nn::attend
