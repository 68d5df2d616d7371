/// The activation functions, for element-wise kernels and GEMM epilogues alike.
#pragma once

#include <array>

#include "nn/common/gelu_constants.h"

namespace griffin::nn::cuda {

inline constexpr double kLog2OfE = 1.4426950408889634;

// One special-function instruction each. Flushing denormals to zero spares the scaling that would
// surround it, and changes only activations below 2e-36.

__device__ __forceinline__ float power_of_two(float exponent) {
  float power = 0;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}

__device__ __forceinline__ float reciprocal(float x) {
  float result = 0;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

/// Unlike fmaxf, it keeps a NaN.
__device__ __forceinline__ float at_least(float x, float floor) {
  float result = 0;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(x), "f"(floor));
  return result;
}

__device__ __forceinline__ float relu(float x) { return at_least(x, 0); }

/// The highest power comes first.
template <std::size_t kCount>
__device__ __forceinline__ float polynomial(std::array<float, kCount> coefficients, float x) {
  float sum = coefficients[0];
#pragma unroll
  for (std::size_t i = 1; i < kCount; ++i) sum = fmaf(sum, x, coefficients[i]);
  return sum;
}

/// x / (1 + e^-x), in 5 instructions, 2 of them special.
__device__ __forceinline__ float silu(float x) {
  return x * reciprocal(1 + power_of_two(static_cast<float>(-kLog2OfE) * x));
}

/// 1 / (1 + 2^(linear·x + cubic·x³)).
struct Logistic {
  float linear;
  float cubic;

  static constexpr Logistic of_gelu_tanh() {
    return {static_cast<float>(-kLog2OfE * gelu_constants::kLinear),
            static_cast<float>(-kLog2OfE * gelu_constants::kCubic)};
  }

  /// Its cubic term never shows. Zero would make a NaN of an infinite square.
  static constexpr Logistic of_silu() { return {static_cast<float>(-kLog2OfE), -1e-30F}; }

  /// x times this, in 7 instructions, 2 of them special.
  [[nodiscard]] __device__ __forceinline__ float times(float x) const {
    return x * reciprocal(1 + power_of_two(x * fmaf(x * x, cubic, linear)));
  }
};

/// The hardware's tanh would lose the negative tail.
__device__ __forceinline__ float gelu_tanh(float x) { return Logistic::of_gelu_tanh().times(x); }

/// The erf form, for a result that will be rounded to Element. For float32 it takes 17
/// instructions, 2 of them special; for a 16-bit type 12 and 1.
template <class Element>
__device__ __forceinline__ float gelu(float x) {
  if constexpr (sizeof(Element) == sizeof(float)) {
    constexpr auto kTail = gelu_constants::kTail;
    const float a = fminf(fabsf(x), gelu_constants::kTailEnd);
    const float t = reciprocal(fmaf(a, gelu_constants::kScale, 1));
    const float bell = power_of_two(a * a * static_cast<float>(-kLog2OfE / 2));
    return fmaf(-a * t * polynomial(kTail, t), bell, relu(x));
  } else {
    constexpr auto kLogTail = gelu_constants::kLogTail;
    const float a = fminf(fabsf(x), gelu_constants::kLogTailEnd);
    return fmaf(-a, power_of_two(polynomial(kLogTail, a)), relu(x));
  }
}

}  // namespace griffin::nn::cuda
