/// Adjacent elements that a thread moves in one access, and works on as floats.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "nn/common/matrix.h"

namespace griffin::nn::cuda {

/// Elements in the widest access.
template <class Element>
inline constexpr int kFullPack = kVectorBytes / sizeof(Element);

/// Of a 16-bit element.
template <class Element>
inline constexpr DType kDTypeOf =
    std::is_same_v<Element, __half> ? DType::float16 : DType::bfloat16;

template <int kCount>
struct Floats {
  float values[kCount];

  __device__ float& operator[](int i) { return values[i]; }
  __device__ float operator[](int i) const { return values[i]; }
};

namespace pairs {

template <class Element>
__device__ __forceinline__ float2 widen(std::uint32_t bits) {
  if constexpr (std::is_same_v<Element, __half>) {
    return __half22float2(reinterpret_cast<const __half2&>(bits));
  } else {
    return {__uint_as_float(bits << 16), __uint_as_float(bits & 0xffff0000)};
  }
}

template <class Element>
__device__ __forceinline__ std::uint32_t narrow(float low, float high) {
  std::uint32_t bits = 0;
  if constexpr (std::is_same_v<Element, __half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  }
  return bits;
}

}  // namespace pairs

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
      return {{pairs::narrow<Element>(x[0], x[1]), pairs::narrow<Element>(x[2], x[3]),
               pairs::narrow<Element>(x[4], x[5]), pairs::narrow<Element>(x[6], x[7])}};
    }
  }

  __device__ static Pack ones() {
    if constexpr (kCount == 1) {
      return {Element(1.0F)};
    } else {
      constexpr std::uint32_t kPair = std::is_same_v<Element, __half> ? 0x3c003c00 : 0x3f803f80;
      constexpr std::uint32_t kWord = std::is_same_v<Element, float> ? 0x3f800000 : kPair;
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
      const float2 a = pairs::widen<Element>(bits.x);
      const float2 b = pairs::widen<Element>(bits.y);
      const float2 c = pairs::widen<Element>(bits.z);
      const float2 d = pairs::widen<Element>(bits.w);
      return {a.x, a.y, b.x, b.y, c.x, c.y, d.x, d.y};
    }
  }
};

template <class Element, class Void>
__device__ __forceinline__ auto* row_of(const BasicMatrix<Void>& matrix, std::int64_t row) {
  using Target = std::conditional_t<std::is_const_v<Void>, const Element, Element>;
  return static_cast<Target*>(matrix.data) + row * matrix.pitch;
}

/// Returns `choose(Element{})`, for the element type that a floating-point `dtype` names.
template <class Choose>
auto for_element_type(DType dtype, const Choose& choose) {
  if (dtype == DType::float32) return choose(float{});
  return dtype == DType::float16 ? choose(__half{}) : choose(__nv_bfloat16{});
}

}  // namespace griffin::nn::cuda
