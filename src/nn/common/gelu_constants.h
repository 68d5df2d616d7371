/// The numbers behind GELU on every device. With Φ the normal distribution and a = |x|,
/// gelu(x) = max(x, 0) - a·Φ(-a), which loses nothing in the negative tail as 1 + erf would.
/// The polynomials are minimax fits on [0, 13.25], beyond which Φ(-a) is below float32's range.
#pragma once

#include <array>

namespace griffin::nn::gelu_constants {

/// Φ(-a) = exp(-a²/2)·t·P(t) within a relative 2^-21, where t = 1 / (1 + kScale·a).
inline constexpr float kScale = 0.3125F;
inline constexpr std::array kTail{0.0351343416F, -0.134958506F, 0.138831496F, -0.00304413913F,
                                  0.104575604F,  0.109937534F,  0.12485832F,  0.124665454F};
/// From here on, exp(-a²/2) rounds to zero.
inline constexpr float kTailEnd = 15;

/// Φ(-a) = 2^P(a) within a relative 2^-12.7, which is enough for a 16-bit result.
inline constexpr std::array kLogTail{2.68134972e-08F,  -1.71414933e-06F, 4.72119245e-05F,
                                     -0.000740036136F, 0.00739692571F,   -0.0507364422F,
                                     -0.462875962F,    -1.14898825F,     -1.00018811F};
inline constexpr float kLogTailEnd = 13.25F;

/// The tanh form is x·sigmoid(kLinear·x + kCubic·x³).
inline constexpr double kLinear = 1.5957691216057308;  // 2·√(2/π)
inline constexpr double kCubic = 0.044715 * kLinear;

}  // namespace griffin::nn::gelu_constants
