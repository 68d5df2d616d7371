/// The activation functions, for element-wise kernels and GEMM epilogues alike. Highway includes
/// this again for each instruction set.
#if defined(GRIFFIN_ACTIVATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIFFIN_ACTIVATIONS_INL_H
#undef GRIFFIN_ACTIVATIONS_INL_H
#else
#define GRIFFIN_ACTIVATIONS_INL_H
#endif

#include <hwy/highway.h>

#include <array>

#include "nn/common/gelu_constants.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The highest power comes first.
template <class Tag, std::size_t kCount>
HWY_INLINE hn::Vec<Tag> polynomial(Tag tag, const std::array<float, kCount>& coefficients,
                                   hn::Vec<Tag> x) {
  auto sum = hn::Set(tag, coefficients[0]);
  for (std::size_t i = 1; i < kCount; ++i) sum = hn::MulAdd(sum, x, hn::Set(tag, coefficients[i]));
  return sum;
}

/// e^x within a relative 2^-22, in half the instructions of Highway's. It is zero below -87.7 and
/// infinite above 88.4, and may lose a NaN.
template <class Tag>
HWY_INLINE hn::Vec<Tag> exponential(Tag tag, hn::Vec<Tag> x) {
  constexpr std::array kSeries{1 / 720.0F, 1 / 120.0F, 1 / 24.0F, 1 / 6.0F, 0.5F, 1.0F, 1.0F};
  x = hn::Min(hn::Max(x, hn::Set(tag, -88.0F)), hn::Set(tag, 89.0F));
  // Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits.
  const auto shift = hn::Set(tag, 0x1.8p23F + 127);
  const auto shifted = hn::MulAdd(x, hn::Set(tag, 1.44269504F), shift);
  const auto doublings = hn::Sub(shifted, shift);
  // ln 2 in two parts, the first short enough for an exact product.
  const auto rest = hn::MulAdd(doublings, hn::Set(tag, 2.12194440e-4F),
                               hn::NegMulAdd(doublings, hn::Set(tag, 0.693359375F), x));
  const auto bits = hn::BitCast(hn::RebindToUnsigned<Tag>(), shifted);
  return hn::Mul(polynomial(tag, kSeries, rest), hn::BitCast(tag, hn::ShiftLeft<23>(bits)));
}

/// Unlike Max, it keeps a NaN.
template <class Tag>
HWY_INLINE hn::Vec<Tag> relu(Tag tag, hn::Vec<Tag> x) {
  return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(tag)), x);
}

/// x / (1 + e^-gate)
template <class Tag>
HWY_INLINE hn::Vec<Tag> times_sigmoid(Tag tag, hn::Vec<Tag> x, hn::Vec<Tag> gate) {
  return hn::Div(x, hn::Add(hn::Set(tag, 1.0F), exponential(tag, hn::Neg(gate))));
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> silu(Tag tag, hn::Vec<Tag> x) {
  return times_sigmoid(tag, x, x);
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> gelu_tanh(Tag tag, hn::Vec<Tag> x) {
  const auto linear = hn::Set(tag, static_cast<float>(gelu_constants::kLinear));
  const auto cubic = hn::Set(tag, static_cast<float>(gelu_constants::kCubic));
  return times_sigmoid(tag, x, hn::Mul(x, hn::MulAdd(hn::Mul(x, x), cubic, linear)));
}

/// The erf form.
template <class Tag>
HWY_INLINE hn::Vec<Tag> gelu(Tag tag, hn::Vec<Tag> x) {
  const auto one = hn::Set(tag, 1.0F);
  const auto a = hn::Min(hn::Abs(x), hn::Set(tag, gelu_constants::kTailEnd));
  const auto t = hn::Div(one, hn::MulAdd(a, hn::Set(tag, gelu_constants::kScale), one));
  const auto fit = polynomial(tag, gelu_constants::kTail, t);
  const auto bell = exponential(tag, hn::Mul(hn::Mul(a, a), hn::Set(tag, -0.5F)));
  return hn::NegMulAdd(hn::Mul(hn::Mul(a, t), fit), bell, relu(tag, x));
}

}  // namespace griffin::nn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
