#pragma once

#include <tops.h>
#include <tops/tops_runtime.h>

#include "plan.h"

namespace griffin::gcu {

template <int kVectors, bool kGated>
__device__ __forceinline__ void activate_vectors(float* values, float* factors, int start) {
#pragma unroll
  for (int vector = 0; vector < kVectors; ++vector) {
    const int at = start + vector * kLanes;
    const vfloat x = tops::vload<vfloat>(values + at);
    vfloat result = tops::vmul(x, tops::vsigmoid(x));
    if (kGated) result = tops::vmul(result, tops::vload<vfloat>(factors + at));
    tops::vstore(result, values + at);
  }
}

/// Replaces values in L1 by their SiLU, times `factors` if kGated. Both start on a vector.
template <bool kGated>
__device__ void activate(float* values, float* factors, int count) {
  constexpr int kUnroll = 8;
  int at = 0;
  for (; at + kUnroll * kLanes <= count; at += kUnroll * kLanes) {
    activate_vectors<kUnroll, kGated>(values, factors, at);
  }
  for (; at + kLanes <= count; at += kLanes) activate_vectors<1, kGated>(values, factors, at);
  for (; at < count; ++at) {
    values[at] /= 1 + expf(-values[at]);
    if (kGated) values[at] *= factors[at];
  }
}

}  // namespace griffin::gcu
