// Activations, binary operators and RoPE over a span, in Highway. They compute in float32.
#include "nn/elementwise/cpu/kernels.h"

#include <type_traits>

#include "core/float16.h"
#include "core/simd_targets.h"

// Highway compiles the rest of this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/elementwise/cpu/kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "nn/common/cpu/activations-inl.h"
#include "nn/common/cpu/spans-inl.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::elementwise::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace activations = cpu::HWY_NAMESPACE;
namespace spans = cpu::HWY_NAMESPACE::spans;
using spans::kTag;
using spans::Vector;

template <Function kFunction>
HWY_INLINE Vector apply(Vector x, Vector y) {
  if constexpr (kFunction == Function::relu) return activations::relu(kTag, x);
  if constexpr (kFunction == Function::silu) return activations::silu(kTag, x);
  if constexpr (kFunction == Function::gelu) return activations::gelu(kTag, x);
  if constexpr (kFunction == Function::gelu_tanh) return activations::gelu_tanh(kTag, x);
  if constexpr (kFunction == Function::silu_mul) return hn::Mul(activations::silu(kTag, x), y);
  if constexpr (kFunction == Function::gelu_tanh_mul) {
    return hn::Mul(activations::gelu_tanh(kTag, x), y);
  }
  return hn::Add(x, y);
}

template <Function kFunction, class Element>
void map_with(const Element* x, const Element* y, std::int64_t count, Element* out,
              [[maybe_unused]] bool past_caches) {
  const auto result = [=](auto place)
                          HWY_ATTR { return apply<kFunction>(place.load(x), place.load(y)); };
  if constexpr (std::is_same_v<Element, float>) {
    if (past_caches) return spans::stream(out, count, result);
  }
  spans::walk(0, count, [=](auto place) HWY_ATTR { place.store(result(place), out); });
}

template <class Element>
void map(Function function, const Element* x, const Element* y, std::int64_t count, Element* out,
         bool past_caches) {
  const auto run = [=](auto kernel) { kernel(x, y, count, out, past_caches); };
  if (function == Function::relu) return run(map_with<Function::relu, Element>);
  if (function == Function::silu) return run(map_with<Function::silu, Element>);
  if (function == Function::gelu) return run(map_with<Function::gelu, Element>);
  if (function == Function::gelu_tanh) return run(map_with<Function::gelu_tanh, Element>);
  if (function == Function::silu_mul) return run(map_with<Function::silu_mul, Element>);
  if (function == Function::gelu_tanh_mul) return run(map_with<Function::gelu_tanh_mul, Element>);
  run(map_with<Function::add, Element>);
}

void map_bfloat16(Function function, const core::BFloat16* x, const core::BFloat16* y,
                  std::int64_t count, core::BFloat16* out) {
  map(function, x, y, count, out, false);
}

void rotate(const float* x, const float* sines, const float* cosines, std::int64_t half,
            float* out) {
  spans::walk(0, half, [=](auto place) HWY_ATTR {
    const Vector low = place.load(x);
    const Vector high = place.load(x + half);
    const Vector sine = place.load(sines);
    const Vector cosine = place.load(cosines);
    place.store(hn::NegMulAdd(high, sine, hn::Mul(low, cosine)), out);
    place.store(hn::MulAdd(low, sine, hn::Mul(high, cosine)), out + half);
  });
}

void rotate_interleaved(const float* x, const float* sines, const float* cosines,
                        std::int64_t pairs, float* out) {
#pragma omp simd
  for (std::int64_t i = 0; i < pairs; ++i) {
    const float even = x[2 * i];
    const float odd = x[2 * i + 1];
    out[2 * i] = even * cosines[i] - odd * sines[i];
    out[2 * i + 1] = even * sines[i] + odd * cosines[i];
  }
}

const CpuKernels* target_kernels() {
  static const CpuKernels table{hwy::TargetName(HWY_TARGET), map<float>, map_bfloat16,
                                spans::add<core::Float16>,   rotate,     rotate_interleaved};
  return &table;
}

}  // namespace
}  // namespace griffin::nn::elementwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace griffin::nn::elementwise {

HWY_EXPORT(target_kernels);

const CpuKernels& cpu_kernels() { return *HWY_DYNAMIC_DISPATCH(target_kernels)(); }

}  // namespace griffin::nn::elementwise
#endif
