/// What the softmax of every kernel shares. Highway includes this again for each instruction set.
#if defined(GRIFFIN_ATTEND_SOFTMAX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIFFIN_ATTEND_SOFTMAX_INL_H
#undef GRIFFIN_ATTEND_SOFTMAX_INL_H
#else
#define GRIFFIN_ATTEND_SOFTMAX_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <limits>

#include "nn/attention/cpu/kernels.h"
#include "nn/common/cpu/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::attend::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = cpu::HWY_NAMESPACE;

using simd::kLanes;
using simd::kTag;
using simd::Tag;
using simd::Vector;

/// The maximum of a row with no scores yet. It is finite, so that hidden scores get no NaN from it.
inline constexpr float kLowest = std::numeric_limits<float>::lowest();

/// e^x for x up to 0, within 3 units in the last place. It is zero below -80, which keeps denormals
/// out of the products.
HWY_INLINE Vector exponential(Vector x) {
  const Vector log2_e = hn::Set(kTag, 1.44269504F);
  // Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits.
  const Vector shift = hn::Set(kTag, 0x1.8p23F + 127);
  const Vector shifted = hn::MulAdd(x, log2_e, shift);
  const Vector fraction = hn::MulSub(x, log2_e, hn::Sub(shifted, shift));
  Vector power = hn::Set(kTag, 1.5403530e-4F);
  for (const float term :
       {1.3333558e-3F, 9.6181291e-3F, 5.5504109e-2F, 0.24022651F, 0.69314718F, 1.0F}) {
    power = hn::MulAdd(power, fraction, hn::Set(kTag, term));
  }
  const hn::RebindToUnsigned<Tag> bits;
  const Vector whole = hn::BitCast(kTag, hn::ShiftLeft<23>(hn::BitCast(bits, shifted)));
  return hn::IfThenZeroElse(hn::Lt(x, hn::Set(kTag, -80.0F)), hn::Mul(power, whole));
}

/// Turns each score s, in whole vectors, into softcap·tanh(s / softcap).
inline void cap_scores(float* scores, std::int64_t count, float softcap) {
  const Vector one = hn::Set(kTag, 1.0F);
  const Vector cap = hn::Set(kTag, softcap);
  const Vector inverse = hn::Set(kTag, std::min(1 / softcap, std::numeric_limits<float>::max()));
  for (std::int64_t i = 0; i < count; i += kLanes) {
    const Vector score = hn::Load(kTag, scores + i);
    const Vector x = hn::Abs(hn::Mul(score, inverse));
    const Vector decay = exponential(hn::Mul(x, hn::Set(kTag, -2.0F)));
    const Vector far = hn::Mul(cap, hn::Div(hn::Sub(one, decay), hn::Add(one, decay)));
    // Near zero that difference cancels, and a large cap would magnify its error. There
    // tanh(x) / x is the polynomial of Cephes' tanhf.
    const Vector square = hn::Mul(x, x);
    Vector ratio = hn::Set(kTag, -5.7049887e-3F);
    for (const float term : {2.0639089e-2F, -5.3739716e-2F, 0.13331442F, -0.33333282F, 1.0F}) {
      ratio = hn::MulAdd(ratio, square, hn::Set(kTag, term));
    }
    hn::Store(hn::IfThenElse(hn::Lt(x, hn::Set(kTag, 0.625F)), hn::Mul(score, ratio),
                             hn::CopySign(far, score)),
              kTag, scores + i);
  }
}

inline void init_accumulators(const Buffers& buffers, std::int64_t rows) {
  std::fill_n(buffers.acc, rows * buffers.pitch, 0.0F);
  std::fill_n(buffers.maxima, rows, kLowest);
  std::fill_n(buffers.totals, rows, 0.0F);
}

}  // namespace griffin::nn::attend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
