/// The activation functions, for element-wise kernels and GEMM epilogues alike. Highway includes
/// this again for each instruction set.
#if defined(GRIFFIN_ACTIVATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIFFIN_ACTIVATIONS_INL_H
#undef GRIFFIN_ACTIVATIONS_INL_H
#else
#define GRIFFIN_ACTIVATIONS_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "nn/gelu_constants.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// x / (1 + e^-gate)
template <class Tag>
HWY_INLINE hn::Vec<Tag> times_sigmoid(Tag tag, hn::Vec<Tag> x, hn::Vec<Tag> gate) {
  // Exp is defined up to here, and has overflowed to infinity well before.
  const auto exponent = hn::Min(hn::Neg(gate), hn::Set(tag, 104.0F));
  return hn::Div(x, hn::Add(hn::Set(tag, 1.0F), hn::Exp(tag, exponent)));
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
  using gelu_constants::kTail;
  const auto one = hn::Set(tag, 1.0F);
  const auto a = hn::Min(hn::Abs(x), hn::Set(tag, gelu_constants::kTailEnd));
  const auto t = hn::Div(one, hn::MulAdd(a, hn::Set(tag, gelu_constants::kScale), one));
  auto fit = hn::Set(tag, kTail[0]);
  for (std::size_t i = 1; i < kTail.size(); ++i) fit = hn::MulAdd(fit, t, hn::Set(tag, kTail[i]));
  const auto bell = hn::Exp(tag, hn::Mul(hn::Mul(a, a), hn::Set(tag, -0.5F)));
  const auto positive_part = hn::IfThenZeroElse(hn::Lt(x, hn::Zero(tag)), x);  // It keeps a NaN.
  return hn::NegMulAdd(hn::Mul(hn::Mul(a, t), fit), bell, positive_part);
}

}  // namespace griffin::nn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
