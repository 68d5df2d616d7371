/// The loops behind convert.h, for kernels to inline. The compiler vectorises them. Highway
/// includes this again for each instruction set.
#if defined(GRIFFIN_CONVERT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIFFIN_CONVERT_INL_H
#undef GRIFFIN_CONVERT_INL_H
#else
#define GRIFFIN_CONVERT_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

#include "griffin/tensor.h"
#include "nn/cpu/float16.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::cpu::HWY_NAMESPACE {

template <class Element>
void widen_all(const void* source, std::int64_t count, float* HWY_RESTRICT destination) {
  const auto* elements = static_cast<const Element*>(source);
  for (std::int64_t i = 0; i < count; ++i) destination[i] = widen(elements[i]);
}

template <class Element>
void narrow_all(const float* source, std::int64_t count, void* destination) {
  auto* elements = static_cast<Element*>(destination);
  for (std::int64_t i = 0; i < count; ++i) elements[i] = narrow<Element>(source[i]);
}

inline void to_floats(const void* source, DType dtype, std::int64_t count, float* destination) {
  if (dtype == DType::float32) return widen_all<float>(source, count, destination);
  if (dtype == DType::float16) return widen_all<Float16>(source, count, destination);
  widen_all<BFloat16>(source, count, destination);
}

inline void from_floats(const float* source, std::int64_t count, DType dtype, void* destination) {
  if (dtype == DType::float32) return narrow_all<float>(source, count, destination);
  if (dtype == DType::float16) return narrow_all<Float16>(source, count, destination);
  narrow_all<BFloat16>(source, count, destination);
}

}  // namespace griffin::nn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
