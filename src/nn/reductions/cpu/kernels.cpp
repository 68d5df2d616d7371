// The passes of the norms, softmax and variance over a span, in Highway. Sums are blocked: float32
// within a tile, and float64 across tiles.
#include "nn/reductions/cpu/kernels.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "core/simd_targets.h"

// Highway compiles the rest of this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/reductions/cpu/kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "nn/common/cpu/activations-inl.h"
#include "nn/common/cpu/spans-inl.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::reductions::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace spans = cpu::HWY_NAMESPACE::spans;
using spans::kTag;
using spans::Vector;

/// Elements summed in float32 before the sum moves to float64: 32 to each accumulator, which bounds
/// the error even when every addition rounds the same way.
constexpr std::int64_t kTile = 32 * spans::kChains * spans::kLanes;

struct Sums {
  Vector chains[spans::kChains];

  HWY_INLINE Sums() {
    for (Vector& chain : chains) chain = hn::Zero(kTag);
  }

  HWY_INLINE void add(int chain, Vector x) { chains[chain] = hn::Add(chains[chain], x); }
  HWY_INLINE void add_square(int chain, Vector x) {
    chains[chain] = hn::MulAdd(x, x, chains[chain]);
  }

  [[nodiscard]] HWY_INLINE float total() const {
    const Vector all = hn::Add(hn::Add(chains[0], chains[1]), hn::Add(chains[2], chains[3]));
    return hn::GetLane(hn::SumOfLanes(kTag, all));
  }
};

/// A pass over cached values would leave memory idle, so it asks for what is read next. That may
/// lie beyond the tensor, where a prefetch does no harm.
template <class Element>
HWY_INLINE void prefetch(const Element* span, std::int64_t at) {
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(span) + at * sizeof(Element)));
}

template <class Element>
Moments moments(const Element* x, std::int64_t count, double origin) {
  Moments all{};
  for (std::int64_t begin = 0; begin < count; begin += kTile) {
    const std::int64_t end = std::min(begin + kTile, count);
    Sums values;
    spans::walk_in_chains(
        begin, end, [&](auto place, int chain) HWY_ATTR { values.add(chain, place.load(x)); });
    const float centre = values.total() / static_cast<float>(end - begin);
    Sums deviations;
    Sums squares;
    spans::walk_in_chains(begin, end, [&](auto place, int chain) HWY_ATTR {
      prefetch(x, place.at + end - begin);
      const Vector deviation = hn::Sub(place.load(x, centre), hn::Set(kTag, centre));
      deviations.add(chain, deviation);
      squares.add_square(chain, deviation);
    });
    all.add_tile(static_cast<double>(end - begin), centre - origin, deviations.total(),
                 squares.total());
  }
  return all;
}

template <class Element>
double sum_of_squares(const Element* x, std::int64_t count) {
  double all = 0;
  for (std::int64_t begin = 0; begin < count; begin += kTile) {
    Sums squares;
    spans::walk_in_chains(begin, std::min(begin + kTile, count),
                          [&](auto place, int chain)
                              HWY_ATTR { squares.add_square(chain, place.load(x)); });
    all += squares.total();
  }
  return all;
}

template <class Element>
void normalise(const Element* x, std::int64_t count, const Normalisation& how, Element* out) {
  const Vector centre = hn::Set(kTag, how.centre);
  const Vector scale = hn::Set(kTag, how.scale);
  const Vector shift = hn::Set(kTag, how.shift);
  const auto result = [=, weight = how.weight, bias = how.bias](auto place) HWY_ATTR {
    prefetch(x, place.at + count);
    return hn::MulAdd(hn::MulAdd(hn::Sub(place.load(x), centre), scale, shift),
                      weight != nullptr ? place.load(weight) : hn::Set(kTag, 1.0F),
                      bias != nullptr ? place.load(bias) : hn::Zero(kTag));
  };
  if constexpr (std::is_same_v<Element, float>) {
    if (how.past_caches) return spans::stream(out, count, result);
  }
  spans::walk(0, count, [=](auto place) HWY_ATTR {
    prefetch(out, place.at + count);
    place.store(result(place), out);
  });
}

template <class Element>
float maximum(const Element* x, std::int64_t count) {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  Vector peaks[spans::kChains];
  for (Vector& peak : peaks) peak = hn::Set(kTag, kLowest);
  spans::walk_in_chains(0, count, [&](auto place, int chain) HWY_ATTR {
    peaks[chain] = hn::Max(peaks[chain], place.load(x, kLowest));
  });
  const Vector all = hn::Max(hn::Max(peaks[0], peaks[1]), hn::Max(peaks[2], peaks[3]));
  return hn::GetLane(hn::MaxOfLanes(kTag, all));
}

/// e^gap, or NaN if the gap is.
HWY_INLINE Vector power_of(Vector gap) {
  return hn::IfThenElse(hn::Eq(gap, gap), cpu::HWY_NAMESPACE::exponential(kTag, gap), gap);
}

template <class Element>
double exponentiate(const Element* x, std::int64_t count, float largest, float* powers) {
  const Vector peak = hn::Set(kTag, largest);
  double sum = 0;
  for (std::int64_t begin = 0; begin < count; begin += kTile) {
    const std::int64_t end = std::min(begin + kTile, count);
    Sums sums;
    spans::walk_in_chains(begin, end, [&](auto place, int chain) HWY_ATTR {
      prefetch(x, place.at + count);
      const Vector power = power_of(hn::Sub(place.load(x, -HUGE_VALF), peak));
      sums.add(chain, power);
      place.store(power, powers);
    });
    sum += sums.total();
  }
  return sum;
}

template <class Element>
void scale_powers(const float* powers, std::int64_t count, float factor, Element* out) {
  const Vector scale = hn::Set(kTag, factor);
  spans::walk(0, count, [=](auto place) HWY_ATTR {
    prefetch(out, place.at + count);
    place.store(hn::Mul(place.load(powers), scale), out);
  });
}

template <class Element>
constexpr SpanKernels<Element> kSpanKernels{moments<Element>,      sum_of_squares<Element>,
                                            normalise<Element>,    maximum<Element>,
                                            exponentiate<Element>, scale_powers<Element>};

void add(DType dtype, const void* x, const void* y, std::int64_t count, void* out) {
  core::dispatch("add", core::kFloatTypes, dtype, [&]<DType kType>(core::Tag<kType>) {
    using Element = core::HostElement<kType>;
    spans::add(static_cast<const Element*>(x), static_cast<const Element*>(y), count,
               static_cast<Element*>(out));
  });
}

const CpuKernels* target_kernels() {
  static const CpuKernels table{hwy::TargetName(HWY_TARGET), kSpanKernels<float>,
                                kSpanKernels<core::BFloat16>, add};
  return &table;
}

}  // namespace
}  // namespace griffin::nn::reductions::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace griffin::nn::reductions {

HWY_EXPORT(target_kernels);

const CpuKernels& cpu_kernels() { return *HWY_DYNAMIC_DISPATCH(target_kernels)(); }

}  // namespace griffin::nn::reductions
#endif
