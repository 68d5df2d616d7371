// Variance in one pass over memory, by the shifted-data algorithm (Chan, Golub and LeVeque, 1983):
// see moments.h. Each block reduces a contiguous range. If there are several, a second kernel adds
// their moments in a fixed order, with no atomics.
#include "core/partition.h"
#include "nn/common/cuda/packs.cuh"
#include "nn/common/cuda/pdl_launch.cuh"
#include "nn/reductions/cuda/reduce.cuh"
#include "nn/reductions/jobs.h"
#include "nn/reductions/plan.h"

namespace griffin::nn::reductions {
namespace {

/// `out` is float32, or of x's type.
template <class Element>
__device__ void write_result(const Variance& job, const Moments& moments) {
  const float variance = moments.variance(job.x.columns, job.ddof);
  if (job.out_dtype == DType::float32) {
    *static_cast<float*>(job.out) = variance;
  } else {
    *static_cast<Element*>(job.out) = Element(variance);
  }
}

/// Adds kPacks packs that lie a block's width apart, centred on their first element.
template <int kPacks, int kCount, class Element>
__device__ void add_tile(Moments& moments, const Element* first, double origin) {
  using Pack = cuda::Pack<Element, kCount>;
  Pack packs[kPacks];
#pragma unroll
  for (int i = 0; i < kPacks; ++i) packs[i] = Pack::load(first + i * kVarianceThreads * kCount);
  const float centre = packs[0].floats()[0];
  float sum = 0;
  float squares = 0;
#pragma unroll
  for (const Pack& pack : packs) {
    const cuda::Floats<kCount> values = pack.floats();
    float pack_sum = values[0] - centre;
    float pack_squares = pack_sum * pack_sum;
#pragma unroll
    for (int i = 1; i < kCount; ++i) {
      pack_sum += values[i] - centre;
      pack_squares = fmaf(values[i] - centre, values[i] - centre, pack_squares);
    }
    sum += pack_sum;
    squares += pack_squares;
  }
  moments.add_tile(kPacks * kCount, centre - origin, sum, squares);
}

template <class Element>
__global__ void __launch_bounds__(kVarianceThreads) moments_kernel(Variance job) {
  constexpr int kCount = cuda::kFullPack<Element>;
  constexpr int kSweep = kVarianceThreads * kCount;
  __shared__ WarpSlots<Moments> slots;
  const auto* x = static_cast<const Element*>(job.x.data);
  const core::Range share =
      core::share_of(job.x.columns, gridDim.x, blockIdx.x, kVariancePacks * kSweep);
  cuda::pdl_sync();

  const double origin = share.size() > 0 ? float(x[0]) : 0;
  Moments moments{};
  std::int64_t at = share.begin;
#pragma unroll 1
  for (; at + kVariancePacks * kSweep <= share.end; at += kVariancePacks * kSweep) {
    add_tile<kVariancePacks, kCount>(moments, x + at + threadIdx.x * kCount, origin);
  }
#pragma unroll 1
  for (; at + kSweep <= share.end; at += kSweep) {
    add_tile<1, kCount>(moments, x + at + threadIdx.x * kCount, origin);
  }
#pragma unroll 1
  for (at += threadIdx.x; at < share.end; at += kVarianceThreads) {
    add_tile<1, 1>(moments, x + at, origin);
  }

  moments = total(moments, slots);
  if (threadIdx.x != 0) return;
  if (gridDim.x == 1) return write_result<Element>(job, moments);
  job.partials[blockIdx.x] = moments;
}

constexpr int kMergeThreads = 1024;

template <class Element>
__global__ void __launch_bounds__(kMergeThreads) merge_kernel(Variance job) {
  __shared__ WarpSlots<Moments> slots;
  cuda::pdl_sync();
  Moments moments{};
#pragma unroll 4
  for (int i = threadIdx.x; i < job.blocks; i += kMergeThreads) moments = moments + job.partials[i];
  moments = total(moments, slots);
  if (threadIdx.x == 0) write_result<Element>(job, moments);
}

}  // namespace

void run_on_gpu(std::string_view operation, const Variance& job, StreamView stream) {
  const auto [kernel, merge] =
      core::dispatch(operation, core::kFloatTypes, job.x.dtype, []<DType kType>(core::Tag<kType>) {
        using Element = core::cuda::Element<kType>;
        return std::pair(&moments_kernel<Element>, &merge_kernel<Element>);
      });
  cuda::launch_with_pdl({.operation = operation,
                         .kernel = "moments",
                         .grid = dim3(job.blocks),
                         .block = kVarianceThreads,
                         .stream = stream},
                        kernel, job);
  if (job.blocks == 1) return;
  cuda::launch_with_pdl({.operation = operation,
                         .kernel = "merge_moments",
                         .grid = 1,
                         .block = kMergeThreads,
                         .stream = stream},
                        merge, job);
}

}  // namespace griffin::nn::reductions
