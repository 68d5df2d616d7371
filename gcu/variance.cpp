// Variance in one pass over memory, and in float32 alone, as the GCU's vectors are.
#include "gcu.h"
#include "launch.h"
#include "transfers.h"

namespace griffin::gcu {

/// A count, a mean and the sum of squared deviations from it. All zeros is the neutral element.
/// The mean is centre + offset, since one float is too coarse for the gap between two large means.
struct Moments {
  float count;
  float centre;
  float offset;
  float deviations;
};
constexpr int kMomentsFloats = 4;

__device__ __forceinline__ Moments merge(Moments left, Moments right) {
  if (right.count == 0) return left;
  if (left.count == 0) return right;
  const float count = left.count + right.count;
  const float gap = (right.centre - left.centre) + (right.offset - left.offset);
  const float move = gap * (right.count / count);
  return {count, left.centre, left.offset + move,
          left.deviations + right.deviations + gap * move * left.count};
}

/// The sums of x - centre and of its square, each in kAccumulators vectors.
template <int kAccumulators>
class ShiftedSums {
 public:
  __device__ void restart(float centre) {
    centre_ = centre;
    count_ = 0;
    tail_sum_ = tail_squares_ = 0;
#pragma unroll
    for (int index = 0; index < kAccumulators; ++index) {
      sums_[index] = squares_[index] = tops::vzero<vfloat>();
    }
  }

  __device__ __forceinline__ void add(float* tile, int count) {
    const vfloat shift = tops::vbroadcast<vfloat>(-centre_);
    int at = 0;
    for (; at + kAccumulators * kLanes <= count; at += kAccumulators * kLanes) {
#pragma unroll
      for (int index = 0; index < kAccumulators; ++index) {
        add_vector(index, tile + at + index * kLanes, shift);
      }
    }
    for (; at + kLanes <= count; at += kLanes) add_vector(0, tile + at, shift);
    for (; at < count; ++at) {
      const float shifted = tile[at] - centre_;
      tail_sum_ += shifted;
      tail_squares_ += shifted * shifted;
    }
    count_ += count;
  }

  __device__ Moments moments() const {
    if (count_ == 0) return {};
    const auto count = static_cast<float>(count_);
    const float sum = total(sums_) + tail_sum_;
    const float offset = sum / count;
    return {count, centre_, offset, total(squares_) + tail_squares_ - sum * offset};
  }

 private:
  __device__ __forceinline__ void add_vector(int index, float* values, vfloat shift) {
    const vfloat shifted = tops::vadd(tops::vload<vfloat>(values), shift);
    sums_[index] = tops::vadd(sums_[index], shifted);
    squares_[index] = tops::vadd(squares_[index], tops::vmul(shifted, shifted));
  }

  __device__ static float total(const vfloat* vectors) {
    vfloat sum = vectors[0];
#pragma unroll
    for (int index = 1; index < kAccumulators; ++index) sum = tops::vadd(sum, vectors[index]);
    __valigned__ float lanes[kLanes];
    tops::vstore(sum, lanes);
    for (int half = kLanes / 2; half > 0; half /= 2) {
      for (int lane = 0; lane < half; ++lane) lanes[lane] += lanes[lane + half];
    }
    return lanes[0];
  }

  vfloat sums_[kAccumulators];
  vfloat squares_[kAccumulators];
  float centre_;
  float tail_sum_;
  float tail_squares_;
  int count_;
};

/// The moments of a thread's tiles.
template <int kAccumulators>
class SpanMoments {
 public:
  static constexpr bool kWritesBack = false;

  __device__ SpanMoments() { sums_.restart(0); }

  __device__ __forceinline__ void operator()(float* tile, int count) {
    if (tiles_ == 0) {
      // Centre on the first tile's mean, because its first element may be an outlier.
      sums_.restart(tile[0]);
      sums_.add(tile, count);
      centre_on(sums_.moments());
    } else if (tiles_ % kTilesARun == 0) {
      earlier_ = moments();
      centre_on(earlier_);
    }
    sums_.add(tile, count);
    ++tiles_;
  }

  __device__ Moments moments() const { return merge(earlier_, sums_.moments()); }

 private:
  /// Accumulators live for this many tiles. Longer, and float32 sums drift, as may the data from
  /// their centre.
  static constexpr int kTilesARun = 5;

  __device__ void centre_on(Moments moments) { sums_.restart(moments.centre + moments.offset); }

  ShiftedSums<kAccumulators> sums_;
  Moments earlier_{};
  int tiles_ = 0;
};

template <int kAccumulators>
__global__ void variance_kernel(float* input, float* output, SpanPlan plan) {
  extern __shared__ float shared_memory[];
  __local__ __valigned__ float l1[kL1Floats];
  const int* range = plan.elements.starts + threadIdx.x;
  SpanMoments<kAccumulators> span;
  for_each_tile(input + range[0], nullptr, range[1] - range[0], plan.tiling, l1, span);

  Contexts<1> context;
  const Moments own = span.moments();
  l1[0] = own.count;
  l1[1] = own.centre;
  l1[2] = own.offset;
  l1[3] = own.deviations;
  copy(context[0], {tops::Shared, shared_memory + threadIdx.x * kMomentsFloats},
       {tops::Private, l1}, kMomentsFloats);
  __syncthreads();
  if (threadIdx.x != 0) return;

  const int floats = plan.elements.threads * kMomentsFloats;
  copy(context[0], {tops::Private, l1}, {tops::Shared, shared_memory}, floats);
  Moments all{};
  for (int at = 0; at < floats; at += kMomentsFloats) {
    all = merge(all, {l1[at], l1[at + 1], l1[at + 2], l1[at + 3]});
  }
  l1[0] = all.count <= 1 || all.deviations < 0 ? 0 : all.deviations / (all.count - 1);
  copy(context[0], {tops::Global, output}, {tops::Private, l1}, 1);
}

void launch_variance(const SpanPlan& plan, float* input, float* output) {
  const int threads = plan.elements.threads;
  const int shared_bytes = threads * kMomentsFloats * static_cast<int>(sizeof(float));
  if (threads <= kFewThreads) {
    GRIFFIN_GCU_LAUNCH(variance_kernel<kAccumulatorsOfFewThreads>, 1, threads, shared_bytes)
    (input, output, plan);
  } else {
    GRIFFIN_GCU_LAUNCH(variance_kernel<kAccumulatorsOfManyThreads>, 1, threads, shared_bytes)
    (input, output, plan);
  }
}

}  // namespace griffin::gcu

void GCU_VAR(float* __restrict inp, float* __restrict out, int n) {
  namespace gcu = griffin::gcu;
  gcu::check_size("GCU_VAR: n", n);
  gcu::check_array("GCU_VAR: inp", inp, n);
  gcu::check_array("GCU_VAR: out", out, 1);
  gcu::launch_variance(gcu::plan_variance(n), inp, out);
}
