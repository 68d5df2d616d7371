#pragma once

namespace griffin::nn::cuda {

/// x / (1 + e^-x), in two special-function instructions. Flushing denormals to zero spares the
/// scaling that would surround each, and changes only results below 1e-36.
__device__ __forceinline__ float silu(float x) {
  constexpr float kLog2OfE = 1.4426950408889634F;
  float power = 0;
  float sigmoid = 0;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(-kLog2OfE * x));
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(sigmoid) : "f"(1 + power));
  return x * sigmoid;
}

}  // namespace griffin::nn::cuda
