// Merges what the splits of a row's keys found, always in the same order. Each quad of a warp takes
// every eighth split, so all loads are in flight at once.
#include "nn/attention/cuda/portable_kernel.cuh"

namespace griffin::nn::attend {
namespace {

constexpr int kQuads = hopper::kWarpThreads / 4;
constexpr int kOwnSplits = kMostSplits / kQuads;

__device__ __forceinline__ float sum_over_quads(float value) {
#pragma unroll
  for (int distance = 4; distance < hopper::kWarpThreads; distance *= 2) {
    value += __shfl_xor_sync(~0U, value, distance);
  }
  return value;
}

template <DType kType>
__global__ void __launch_bounds__(kMergeWarps* hopper::kWarpThreads)
    merge_splits(const __grid_constant__ PortableArguments arguments) {
  const Shape& shape = arguments.problem.shape;
  const int splits = arguments.plan.splits;
  const int row_warps = (shape.size + kMergeColumns - 1) / kMergeColumns;
  const int warp = blockIdx.x * kMergeWarps + hopper::warp_index();
  const int row = warp / row_warps;
  const int column = warp % row_warps * kMergeColumns + 4 * quad_lane();
#if GRIFFIN_HOPPER_CODE
  if (arguments.holds_next) hopper::wait_for_previous_kernel();
#endif
  cuda::join_chain();
  if (row >= shape.rows()) return;

  float2 statistics[kOwnSplits];
  float4 sums[kOwnSplits];
  float maximum = kHidden;
#pragma unroll
  for (int i = 0; i < kOwnSplits; ++i) {
    const int split = i * kQuads + quad_index();
    const std::int64_t slot = std::int64_t{row} * splits + split;
    statistics[i] = {kHidden, 0};
    sums[i] = {};
    if (split < splits && column < shape.size) {
      statistics[i] = reinterpret_cast<const float2*>(arguments.partials.statistics)[slot];
      sums[i] =
          *reinterpret_cast<const float4*>(arguments.partials.sums + slot * shape.size + column);
    }
  }
#pragma unroll
  for (int i = 0; i < kOwnSplits; ++i) maximum = fmaxf(maximum, statistics[i].x);
#pragma unroll
  for (int distance = 4; distance < hopper::kWarpThreads; distance *= 2) {
    maximum = fmaxf(maximum, __shfl_xor_sync(~0U, maximum, distance));
  }

  float total = 0;
  float4 sum{};
#pragma unroll
  for (int i = 0; i < kOwnSplits; ++i) {
    const float factor = power_of_two((statistics[i].x - origin_for(maximum)) * kLog2E);
    total += factor * statistics[i].y;
    sum = {sum.x + factor * sums[i].x, sum.y + factor * sums[i].y, sum.z + factor * sums[i].z,
           sum.w + factor * sums[i].w};
  }
  const float normalizer = normalizer_for(sum_over_quads(total));
  sum = {sum_over_quads(sum.x), sum_over_quads(sum.y), sum_over_quads(sum.z),
         sum_over_quads(sum.w)};
  if (quad_index() != 0 || column >= shape.size) return;
  const int head = row / shape.queries;
  void* out = arguments.problem.out[{head / shape.heads, head % shape.heads, row % shape.queries}];
  store_pair<kType>(out, column, sum.x * normalizer, sum.y * normalizer);
  store_pair<kType>(out, column + 2, sum.z * normalizer, sum.w * normalizer);
}

}  // namespace

PortableKernel find_merge_kernel(DType dtype) {
  if (dtype == DType::float32) return merge_splits<DType::float32>;
  return dtype == DType::float16 ? merge_splits<DType::float16> : merge_splits<DType::bfloat16>;
}

}  // namespace griffin::nn::attend
