/// The arithmetic of RoPE, for its own kernel and for epilogues alike.
#pragma once

namespace griffin::nn::cuda {

/// Takes whole turns off with 1/π in two parts, so that large angles lose nothing and need none of
/// the local memory that sincosf would.
__device__ inline void sine_and_cosine(float angle, float& sine, float& cosine) {
  constexpr double kInversePi = 0.31830988618379067;
  constexpr auto kHigh = static_cast<float>(kInversePi);
  constexpr auto kLow = static_cast<float>(kInversePi - kHigh);
  const float half_turns = __fmul_rn(angle, kHigh);
  const float lost = fmaf(angle, kLow, fmaf(angle, kHigh, -half_turns));
  sincospif(half_turns - 2 * rintf(half_turns / 2) + lost, &sine, &cosine);
}

__device__ inline void rotate_pair(float& first, float& second, float sine, float cosine) {
  const float turned = fmaf(first, cosine, -(second * sine));
  second = fmaf(second, cosine, first * sine);
  first = turned;
}

}  // namespace griffin::nn::cuda
