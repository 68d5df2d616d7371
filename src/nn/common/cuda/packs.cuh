/// Adjacent elements that a thread moves in one access, and works on as floats.
#pragma once

#include <type_traits>

#include "core/cuda/dtype.cuh"
#include "nn/common/matrix.h"

namespace griffin::nn::cuda {

/// Elements in the widest access.
template <class Element>
inline constexpr int kFullPack = kVectorBytes / sizeof(Element);

template <int kCount>
struct Floats {
  float values[kCount];

  __device__ float& operator[](int i) { return values[i]; }
  __device__ float operator[](int i) const { return values[i]; }
};

/// Two 16-bit elements in a register. Each such type specialises it.
template <class Element>
struct Pair;

template <>
struct Pair<__half> {
  static constexpr std::uint32_t kOnes = 0x3c003c00;

  __device__ __forceinline__ static float2 widen(std::uint32_t bits) {
    return __half22float2(reinterpret_cast<const __half2&>(bits));
  }

  __device__ __forceinline__ static std::uint32_t narrow(float low, float high) {
    std::uint32_t bits = 0;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
  }
};

template <>
struct Pair<__nv_bfloat16> {
  static constexpr std::uint32_t kOnes = 0x3f803f80;

  __device__ __forceinline__ static float2 widen(std::uint32_t bits) {
    return {__uint_as_float(bits << 16), __uint_as_float(bits & 0xffff0000)};
  }

  __device__ __forceinline__ static std::uint32_t narrow(float low, float high) {
    std::uint32_t bits = 0;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
  }
};

/// One element, or a full pack at an address aligned to kVectorBytes.
template <class Element, int kCount = kFullPack<Element>>
struct Pack {
  static_assert(kCount == 1 || kCount == kFullPack<Element>);
  using Bits = std::conditional_t<kCount == 1, Element, uint4>;
  Bits bits;

  __device__ static Pack load(const Element* from) {
    return {*reinterpret_cast<const Bits*>(from)};
  }

  __device__ void store(Element* to) const { *reinterpret_cast<Bits*>(to) = bits; }

  __device__ static Pack rounded(const Floats<kCount>& x) {
    if constexpr (kCount == 1) {
      return {Element(x[0])};
    } else if constexpr (std::is_same_v<Element, float>) {
      return {{__float_as_uint(x[0]), __float_as_uint(x[1]), __float_as_uint(x[2]),
               __float_as_uint(x[3])}};
    } else {
      return {{Pair<Element>::narrow(x[0], x[1]), Pair<Element>::narrow(x[2], x[3]),
               Pair<Element>::narrow(x[4], x[5]), Pair<Element>::narrow(x[6], x[7])}};
    }
  }

  __device__ static Pack ones() {
    if constexpr (kCount == 1) {
      return {Element(1.0F)};
    } else if constexpr (std::is_same_v<Element, float>) {
      return rounded({1, 1, 1, 1});
    } else {
      constexpr std::uint32_t kWord = Pair<Element>::kOnes;
      return {{kWord, kWord, kWord, kWord}};
    }
  }

  __device__ Floats<kCount> floats() const {
    if constexpr (kCount == 1) {
      return {float(bits)};
    } else if constexpr (std::is_same_v<Element, float>) {
      return {__uint_as_float(bits.x), __uint_as_float(bits.y), __uint_as_float(bits.z),
              __uint_as_float(bits.w)};
    } else {
      const float2 a = Pair<Element>::widen(bits.x);
      const float2 b = Pair<Element>::widen(bits.y);
      const float2 c = Pair<Element>::widen(bits.z);
      const float2 d = Pair<Element>::widen(bits.w);
      return {a.x, a.y, b.x, b.y, c.x, c.y, d.x, d.y};
    }
  }
};

template <class Element, class Void>
__device__ __forceinline__ auto* row_of(const BasicMatrix<Void>& matrix, std::int64_t row) {
  using Target = std::conditional_t<std::is_const_v<Void>, const Element, Element>;
  return static_cast<Target*>(matrix.data) + row * matrix.pitch;
}

}  // namespace griffin::nn::cuda
