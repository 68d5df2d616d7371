/// Loading a vector of any floating-point type as float32. Highway includes this again for each
/// instruction set.
#if defined(GRIFFIN_WIDEN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIFFIN_WIDEN_INL_H
#undef GRIFFIN_WIDEN_INL_H
#else
#define GRIFFIN_WIDEN_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

#include "core/float16.h"

// Without instructions for float16, such as F16C's, Highway would turn infinity and NaN into
// numbers, and would truncate.
#undef GRIFFIN_CONVERTS_FLOAT16
#define GRIFFIN_CONVERTS_FLOAT16 \
  (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON))

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class Tag>
HWY_INLINE hn::Vec<Tag> load_widened(Tag tag, const float* elements) {
  return hn::LoadU(tag, elements);
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> load_widened(Tag tag, const core::BFloat16* elements) {
  const auto bits =
      hn::LoadU(hn::Rebind<std::uint16_t, Tag>(), reinterpret_cast<const std::uint16_t*>(elements));
  return hn::BitCast(tag, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<Tag>(), bits)));
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> load_widened(Tag tag, const core::Float16* elements) {
#if GRIFFIN_CONVERTS_FLOAT16
  const auto* halves = reinterpret_cast<const hwy::float16_t*>(elements);
  return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<hwy::float16_t, Tag>(), halves));
#else
  HWY_ALIGN float lanes[hn::MaxLanes(Tag())];
  for (std::size_t i = 0; i < hn::MaxLanes(tag); ++i) lanes[i] = core::widen(elements[i]);
  return hn::Load(tag, lanes);
#endif
}

}  // namespace griffin::nn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
