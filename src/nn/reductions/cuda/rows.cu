// LayerNorm, RMSNorm and softmax, with the row held in registers between passes, as in OneFlow's
// and Apex's kernels. A row gets from 1 to 1,024 threads of one block, which reduce by shuffles and
// then through shared memory. Rows too long to hold are read again in each pass (plan.h).
//
// All are bound by memory. Only 16-bit LayerNorm has enough arithmetic to slow down when the power
// limit lowers the clock, as it does after large GEMMs.
#include <cfloat>

#include "nn/common/cuda/activations.cuh"
#include "nn/common/cuda/pdl_launch.cuh"
#include "nn/reductions/cuda/reduce.cuh"
#include "nn/reductions/cuda/row_share.cuh"

namespace griffin::nn::reductions {
namespace {

/// Of deviations from a row's rough mean.
struct Deviations {
  float sum;
  float squares;

  __device__ friend Deviations operator+(Deviations left, Deviations right) {
    return {left.sum + right.sum, left.squares + right.squares};
  }
};

/// The row's sum of `term(value)`. Each pack has an accumulator of its own.
template <class Sum, class Share, class Term>
__device__ Sum sum_over(Share& share, WarpSlots<Sum>& slots, const Term& term) {
  Sum sum{};
  share.for_each([&](auto& values, auto /*column*/) {
    Sum of_pack = term(values[0]);
#pragma unroll
    for (int i = 1; i < Share::kCount; ++i) of_pack = of_pack + term(values[i]);
    sum = sum + of_pack;
  });
  return total(sum, slots);
}

template <class Share, class Normalise>
__device__ void finish_norm(Share& share, const void* weight, const void* bias,
                            const Normalise& normalise) {
  share.finish([&](auto& values, auto column) {
    const auto weights = Share::read(weight, column, Share::Pack::ones());
    const auto biases = Share::read(bias, column, {});
#pragma unroll
    for (int i = 0; i < Share::kCount; ++i) {
      values[i] = fmaf(normalise(values[i]), weights[i], biases[i]);
    }
  });
}

/// A norm's PDL wait. With few rows, the latency of its weight would come on top of the row's. Only
/// L2 may fetch it before the wait, since the kernel before may still write it.
template <class Element>
__device__ __forceinline__ void pdl_sync_and_prefetch(const Rows& job) {
  const int column = threadIdx.x * cuda::kFullPack<Element>;
  const bool helps =
      job.x.rows <= job.processors && job.weight != nullptr && column < job.x.columns;
  if (helps) ptx::prefetch_l2(static_cast<const Element*>(job.weight) + column);
  cuda::pdl_sync();
  if (helps) ptx::prefetch_l1(static_cast<const Element*>(job.weight) + column);
}

/// The second pass also finds what rounding took from the mean, which matters when it is large.
/// With 56 registers, a multiprocessor holds an eighth more rows than with 64.
template <class Element, RowAccess kAccess>
__global__ void __maxnreg__(kAccess == RowAccess::held ? 56 : 64)
    layer_norm_kernel(const __grid_constant__ Rows job, float per_column, int rows_ahead) {
  __shared__ WarpSlots<float> sum_slots;
  __shared__ WarpSlots<Deviations> deviation_slots;
  cuda::pdl_sync();
  using Share = RowShare<Element, kAccess, true>;
  Share share(job, rows_ahead);
  const float centre = __fmul_rn(sum_over(share, sum_slots, [](float x) { return x; }), per_column);
  const Deviations deviations = sum_over(share, deviation_slots, [&](float& x) {
    x -= centre;
    return Deviations{x, x * x};
  });
  const float drift = deviations.sum * per_column;
  const float scale = rsqrtf(fmaxf(deviations.squares * per_column - drift * drift, 0) + job.eps);
  finish_norm(share, job.weight, job.bias,
              [&](float x) { return fmaf(Share::kHeld ? x : x - centre, scale, -drift * scale); });
}

template <class Element, RowAccess kAccess>
__global__ void __launch_bounds__(kMostRowThreads)
    rms_norm_kernel(const __grid_constant__ Rows job, float per_column, int rows_ahead) {
  __shared__ WarpSlots<float> slots;
  pdl_sync_and_prefetch<Element>(job);
  RowShare<Element, kAccess, true> share(job, rows_ahead);
  const float squares = sum_over(share, slots, [](float x) { return x * x; });
  const float scale = rsqrtf(squares * per_column + job.eps);
  finish_norm(share, job.weight, nullptr, [&](float x) { return x * scale; });
}

template <class Element, RowAccess kAccess>
__global__ void __launch_bounds__(kMostRowThreads)
    softmax_kernel(const __grid_constant__ Rows job, float /*per_column*/, int rows_ahead) {
  using Share = RowShare<Element, kAccess, false>;
  __shared__ WarpSlots<float> peak_slots;
  __shared__ WarpSlots<float> sum_slots;
  cuda::pdl_sync();
  Share share(job, rows_ahead);
  float peak = -FLT_MAX;  // Finite, so that a row of -inf has powers of zero.
  share.for_each([&](auto& values, auto /*column*/) {
#pragma unroll
    for (int i = 0; i < Share::kCount; ++i) peak = fmaxf(peak, values[i]);
  });
  peak = reduce(peak, peak_slots, [](float left, float right) { return fmaxf(left, right); });

  const auto power = [&](float x) {
    return cuda::power_of_two((x - peak) * static_cast<float>(cuda::kLog2OfE));
  };
  const float sum = sum_over(share, sum_slots, [&](float& x) { return x = power(x); });
  const float scale = sum == 0 ? 0 : cuda::reciprocal(sum);
  share.finish([&](auto& values, auto /*column*/) {
#pragma unroll
    for (int i = 0; i < Share::kCount; ++i) {
      values[i] = scale * (Share::kHeld ? values[i] : power(values[i]));
    }
  });
}

template <class Element, RowAccess kAccess>
auto kernel_for(RowFunction function) {
  if (function == RowFunction::layer_norm) return layer_norm_kernel<Element, kAccess>;
  if (function == RowFunction::rms_norm) return rms_norm_kernel<Element, kAccess>;
  return softmax_kernel<Element, kAccess>;
}

}  // namespace

void run_on_gpu(std::string_view operation, const Rows& job, StreamView stream) {
  constexpr std::string_view kNames[] = {"rows<held>", "rows<reread>", "rows<unpacked>"};
  const RowPlan plan = plan_rows(job.x.rows, job.x.columns, job.x.dtype, job.processors);
  const auto kernel =
      core::dispatch(operation, core::kFloatTypes, job.x.dtype, [&]<DType kType>(core::Tag<kType>) {
        using Element = core::cuda::Element<kType>;
        using enum RowAccess;
        if (plan.access == held) return kernel_for<Element, held>(job.function);
        if (plan.access == reread) return kernel_for<Element, reread>(job.function);
        return kernel_for<Element, unpacked>(job.function);
      });
  cuda::launch_with_pdl({.operation = operation,
                         .kernel = kNames[static_cast<int>(plan.access)],
                         .grid = dim3(plan.blocks),
                         .block = dim3(plan.row_threads, plan.block_rows),
                         .stream = stream},
                        kernel, job, 1 / static_cast<float>(job.x.columns), rows_to_prefetch(job));
}

}  // namespace griffin::nn::reductions
