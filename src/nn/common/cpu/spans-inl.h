/// Walking any number of float32 or bfloat16 values a vector at a time, touching nothing beyond
/// them. Highway includes this again for each instruction set.
#if defined(GRIFFIN_SPANS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIFFIN_SPANS_INL_H
#undef GRIFFIN_SPANS_INL_H
#else
#define GRIFFIN_SPANS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>

#include "core/float16.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::cpu::HWY_NAMESPACE::spans {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
inline constexpr Tag kTag;
inline constexpr std::int64_t kLanes = hn::MaxLanes(kTag);

inline constexpr hn::RebindToUnsigned<Tag> kBitsTag;
inline constexpr hn::Rebind<std::uint16_t, Tag> kHalvesTag;

/// One vector's place in every span of a walk.
struct Whole {
  std::int64_t at;

  [[nodiscard]] HWY_INLINE Vector load(const float* span, float /*filler*/ = 0) const {
    return hn::LoadU(kTag, span + at);
  }
  [[nodiscard]] HWY_INLINE Vector load(const core::BFloat16* span, float /*filler*/ = 0) const {
    const auto halves = hn::LoadU(kHalvesTag, reinterpret_cast<const std::uint16_t*>(span + at));
    return hn::BitCast(kTag, hn::ShiftLeft<16>(hn::PromoteTo(kBitsTag, halves)));
  }

  HWY_INLINE void store(Vector values, float* span) const { hn::StoreU(values, kTag, span + at); }
  /// It rounds as `narrow` does.
  HWY_INLINE void store(Vector values, core::BFloat16* span) const {
    const auto bits = hn::BitCast(kBitsTag, values);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(kBitsTag, 1));
    const auto rounded = hn::ShiftRight<16>(hn::Add(hn::Add(bits, hn::Set(kBitsTag, 0x7fff)), odd));
    const auto is_number = hn::RebindMask(kBitsTag, hn::Eq(values, values));
    const auto results = hn::IfThenElse(is_number, rounded, hn::Set(kBitsTag, 0x7fc0));
    hn::StoreU(hn::TruncateTo(kHalvesTag, results), kHalvesTag,
               reinterpret_cast<std::uint16_t*>(span + at));
  }
};

/// The last place, with fewer elements than lanes. The others read as `filler`.
struct Partial {
  std::int64_t at;
  std::int64_t count;

  template <class Element>
  [[nodiscard]] HWY_INLINE Vector load(const Element* span, float filler = 0) const {
    HWY_ALIGN float lanes[kLanes];
    hn::Store(hn::Set(kTag, filler), kTag, lanes);
    std::transform(span + at, span + at + count, lanes, [](Element x) { return core::widen(x); });
    return hn::Load(kTag, lanes);
  }
  template <class Element>
  HWY_INLINE void store(Vector values, Element* span) const {
    HWY_ALIGN float lanes[kLanes];
    hn::Store(values, kTag, lanes);
    std::transform(lanes, lanes + count, span + at, core::narrow<Element>);
  }
};

/// Calls `visit(place)` for each place in [begin, end).
template <class Visit>
HWY_INLINE void walk(std::int64_t begin, std::int64_t end, const Visit& visit) {
  for (; begin + kLanes <= end; begin += kLanes) visit(Whole{begin});
  if (begin < end) visit(Partial{begin, end - begin});
}

/// out = x + y, for any floating-point type. `out` may be an input.
template <class Element>
void add(const Element* x, const Element* y, std::int64_t count, Element* out) {
  if constexpr (requires { Whole{}.load(x); }) {
    walk(0, count,
         [=](auto place) HWY_ATTR { place.store(hn::Add(place.load(x), place.load(y)), out); });
  } else {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) {
      out[i] = core::narrow<Element>(core::widen(x[i]) + core::widen(y[i]));
    }
  }
}

/// Writes `compute(place)` to each place of `out` without reading its lines into the cache, which
/// is a third of a copy's traffic. Other threads see it only after hwy::FlushStream.
template <class Compute>
HWY_INLINE void stream(float* out, std::int64_t count, const Compute& compute) {
  const auto store = [&](auto place) HWY_ATTR { place.store(compute(place), out); };
  const auto to_boundary = -reinterpret_cast<std::uintptr_t>(out) / sizeof(float) % kLanes;
  std::int64_t at = std::min(static_cast<std::int64_t>(to_boundary), count);
  walk(0, at, store);
  for (; at + kLanes <= count; at += kLanes) hn::Stream(compute(Whole{at}), kTag, out + at);
  walk(at, count, store);
}

/// Enough independent accumulators to hide the latency of an addition.
inline constexpr int kChains = 4;

/// Calls `visit(place, chain)`, dealing the places among kChains accumulators.
template <class Visit>
HWY_INLINE void walk_in_chains(std::int64_t begin, std::int64_t end, const Visit& visit) {
  for (; begin + kChains * kLanes <= end; begin += kChains * kLanes) {
#pragma GCC unroll 4
    for (int chain = 0; chain < kChains; ++chain) visit(Whole{begin + chain * kLanes}, chain);
  }
  walk(begin, end, [&](auto place) HWY_ATTR { visit(place, 0); });
}

}  // namespace griffin::nn::cpu::HWY_NAMESPACE::spans
HWY_AFTER_NAMESPACE();

#endif
