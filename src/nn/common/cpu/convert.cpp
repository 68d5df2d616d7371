#include "nn/common/cpu/convert.h"

#include "core/dtype.h"
#include "core/simd_targets.h"

// Highway compiles the rest of this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/common/cpu/convert.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "nn/common/cpu/widen-inl.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> kTag;
constexpr std::int64_t kLanes = hn::MaxLanes(kTag);

// The compiler vectorises the plain loops, but does not find F16C.

template <class Element>
void to_floats(const void* source, std::int64_t count, float* HWY_RESTRICT destination) {
  const auto* elements = static_cast<const Element*>(source);
  std::int64_t i = 0;
  if constexpr (GRIFFIN_CONVERTS_FLOAT16 && std::is_same_v<Element, core::Float16>) {
    for (; i + kLanes <= count; i += kLanes)
      hn::StoreU(load_widened(kTag, elements + i), kTag, destination + i);
  }
  for (; i < count; ++i) destination[i] = core::widen(elements[i]);
}

template <class Element>
void from_floats(const float* source, std::int64_t count, void* destination) {
  auto* elements = static_cast<Element*>(destination);
  std::int64_t i = 0;
  if constexpr (GRIFFIN_CONVERTS_FLOAT16 && std::is_same_v<Element, core::Float16>) {
    const hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> halves;
    for (; i + kLanes <= count; i += kLanes) {
      hn::StoreU(hn::DemoteTo(halves, hn::LoadU(kTag, source + i)), halves,
                 reinterpret_cast<hwy::float16_t*>(elements + i));
    }
  }
  for (; i < count; ++i) elements[i] = core::narrow<Element>(source[i]);
}

Converter target_converter(DType dtype) {
  return core::dispatch("convert", core::kFloatTypes, dtype, []<DType kType>(core::Tag<kType>) {
    using Element = core::HostElement<kType>;
    return Converter{to_floats<Element>, from_floats<Element>};
  });
}

}  // namespace
}  // namespace griffin::nn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace griffin::nn::cpu {

HWY_EXPORT(target_converter);

Converter converter_for(DType dtype) { return HWY_DYNAMIC_DISPATCH(target_converter)(dtype); }

}  // namespace griffin::nn::cpu
#endif
