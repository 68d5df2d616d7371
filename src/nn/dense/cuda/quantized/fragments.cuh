/// Expands codes in registers, to the A operand of an MMA on 16-bit values.
///
/// A pair of weights takes a mask and two packed FMAs, as in Marlin (Frantar et al., 2024). The
/// first takes off the zero point, exactly, and the second applies the scale. In float16, a code
/// is put into the fraction of 1024. In bfloat16, whose fraction is too short for that, it is left
/// as a denormal: any integer below 256, read as a bfloat16, is that many times 2^-133.
#pragma once

#include "nn/common/cuda/packs.cuh"
#include "nn/dense/cuda/quantized/layout.h"

namespace griffin::nn::tiled {

/// One lane's part of 16 x 16 weights: pairs of rows r, r + 8, r and r + 8.
struct Fragment {
  std::uint32_t pairs[4];
};

/// A group's constants, each for row r in its low half and row r + 8 in its high one.
struct Group {
  std::uint32_t zeros;
  std::uint32_t scales;
  std::uint32_t offsets;
};

/// Where a lane finds a group.
struct GroupPlace {
  const std::byte* record;
  int pair;  ///< See Layout::pair_index.
};

template <class Value>
__device__ __forceinline__ Value read(const std::byte* array, int index) {
  return reinterpret_cast<const Value*>(array)[index];
}

__device__ __forceinline__ std::uint32_t word_of(const uint4& chunk, int index) {
  return index == 0 ? chunk.x : index == 1 ? chunk.y : index == 2 ? chunk.z : chunk.w;
}

/// A K-quant's float16 scales or minimums of two rows, times their groups'.
__device__ __forceinline__ float2 scaled(std::uint32_t halves, float low, float high) {
  const float2 pair = cuda::Pair<__half>::widen(halves);
  return {pair.x * low, pair.y * high};
}

/// (a & mask) | b in one instruction. The compiler takes two if both are constants.
__device__ __forceinline__ std::uint32_t mask_or(std::uint32_t a, std::uint32_t mask,
                                                 std::uint32_t b) {
  std::uint32_t result = 0;
  asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(result) : "r"(a), "r"(mask), "r"(b));
  return result;
}

/// From a word of row r and the same of row r + 8, which with nibbles are one word. Integers go
/// into the fraction of `base`. An fp8 code keeps its exponent's bias.
template <class Element, Codes kCodes>
__device__ __forceinline__ Fragment unscaled(std::uint32_t upper, std::uint32_t lower,
                                             std::uint32_t base = 0) {
  Fragment fragment;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const std::uint32_t word = i % 2 == 0 ? upper : lower;
    if constexpr (kCodes == Codes::fp8) {
      const std::uint32_t high = i < 2 ? word << 8 : word;
      constexpr int kWider = std::is_same_v<Element, __half> ? 1 : 4;  // Its exponent, in bits.
      fragment.pairs[i] = mask_or(high >> kWider, 0x7f007f00 >> kWider, high & 0x80008000);
    } else if constexpr (kCodes == Codes::bytes) {
      fragment.pairs[i] = __byte_perm(word, base, i < 2 ? 0x5250 : 0x5351);
    } else {
      fragment.pairs[i] = mask_or(word >> i / 2 * 8, i % 2 == 0 ? 0x000f000f : 0x00f000f0, base);
    }
  }
  return fragment;
}

/// With `kOneStep`, one FMA does both jobs. That is exact where `takes_one_step`.
template <class Element, Codes kCodes, bool kOneStep = false>
class Expander {
  static constexpr bool kIsHalf = std::is_same_v<Element, __half>;
  static constexpr bool kIsFp8 = kCodes == Codes::fp8;
  using Pair = cuda::Pair<Element>;
  using Packed = std::conditional_t<kIsHalf, __half2, __nv_bfloat162>;

  /// The first FMA gives (code - zero point) / 2^kLogUnit. In float16 that also lifts small scales
  /// out of the denormals.
  static constexpr int kLogUnit = kIsFp8    ? (kIsHalf ? 8 : 0)
                                  : kIsHalf ? (kCodes == Codes::nibbles ? 3 : 7)
                                            : 6;
  static constexpr int kLogStep = (kIsFp8 ? (kIsHalf ? 8 : 120) : (kIsHalf ? 0 : 133)) - kLogUnit;
  /// A high nibble is left where it is, and so counts 16 times too much.
  static constexpr int kLogLowerStep = kLogStep - (kCodes == Codes::nibbles ? 4 : 0);
  static constexpr std::uint32_t kMagic = kIsHalf ? 0x64006400 : 0;
  static constexpr std::uint32_t kNegative = 0x80008000;
  /// No bfloat16 holds a scale times 2^133, so one step gives weights this much too small.
  static constexpr int kLogSumScale = kOneStep ? 48 : 0;
  static constexpr float kSumScale = std::uint64_t{1} << kLogSumScale;

 public:
  /// `row` is below 8.
  __device__ Expander(const Layout& layout, int row) : layout_(layout), row_(row) {
    asm volatile("" : "+r"(scales_));
    zeros_ = kIsFp8 ? 0 : zeros_from(layout.default_zero_point * 0x0101);
  }

  /// Reads group i from `place(i)`. One branch serves them all.
  template <int kCount, class Place>
  __device__ __forceinline__ void load(Group (&groups)[kCount], const Place& place) const {
    const auto for_each = [&](const auto& visit) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const GroupPlace at = place(i);
        visit(groups[i], at.record, at.pair);
      }
    };
    using Record = const std::byte*;
    if constexpr (kOneStep) {
      for_each([&](Group& group, Record record, int pair) {
        group.scales = read<std::uint32_t>(record, pair);
      });
      if (scales_ == static_cast<int>(Scales::float16)) {
        for_each([&](Group& group, Record, int) {
          const float2 scales = cuda::Pair<__half>::widen(group.scales);
          group.scales = Pair::narrow(scales.x, scales.y);
        });
      }
      for_each([&](Group& group, Record, int) {
        group.zeros = times(group.scales, powers(3 - kLogSumScale, 3 - kLogSumScale) | kNegative);
        group.scales = times(group.scales, powers(133 - kLogSumScale, 129 - kLogSumScale));
      });
      return;
    }
    for_each([&](Group& group, Record, int) { group = {zeros_, powers(kLogUnit, kLogUnit), 0}; });
    const Scales scales = layout_.scales;
    if (scales_ == static_cast<int>(kIsHalf ? Scales::float16 : Scales::bfloat16)) {
      for_each([&](Group& group, Record record, int pair) {
        group.scales = times(read<std::uint32_t>(record, pair), group.scales);
      });
    } else if (scales <= Scales::float16) {
      using Other = cuda::Pair<std::conditional_t<kIsHalf, __nv_bfloat16, __half>>;
      for_each([&](Group& group, Record record, int pair) {
        group.scales = narrow_scales(Other::widen(read<std::uint32_t>(record, pair)));
      });
    } else if (scales == Scales::float32) {
      for_each([&](Group& group, Record record, int pair) {
        group.scales = narrow_scales(read<float2>(record, pair));
      });
    } else if (!kIsFp8 && scales == Scales::with_minimums) {
      for_each([&](Group& group, Record record, int pair) {
        const uint2 outer = read<uint2>(record, row_);
        const uchar4 inner = read<uchar4>(record + layout_.small_at, pair);
        const float2 scale = scaled(outer.x, inner.x, inner.y);
        const float2 minimum = scaled(outer.y, inner.z, inner.w);

        group.scales = narrow_scales(scale);
        group.offsets = Pair::narrow(-minimum.x, -minimum.y);
      });
    } else if (kCodes == Codes::bytes && scales == Scales::super_block) {
      for_each([&](Group& group, Record record, int pair) {
        const char2 inner = read<char2>(record + layout_.small_at, pair);
        group.scales = narrow_scales(scaled(read<std::uint32_t>(record, row_), inner.x, inner.y));
      });
    }
    if (!kIsFp8 && layout_.has_zero_points) {
      for_each([&](Group& group, Record record, int pair) {
        group.zeros = zeros_from(read<std::uint16_t>(record + layout_.small_at, pair));
      });
    }
  }

  /// As `unscaled`.
  __device__ __forceinline__ static Fragment expand(std::uint32_t upper, std::uint32_t lower,
                                                    const Group& group) {
    Fragment fragment = unscaled<Element, kCodes>(upper, lower, kMagic);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const bool is_lower = i % 2 != 0;
      const auto own = [&](std::uint32_t both) {
        return is_lower ? high_twice(both) : low_twice(both);
      };
      const std::uint32_t codes = fragment.pairs[i];
      if constexpr (kOneStep) {
        fragment.pairs[i] = fma(codes, own(group.scales), own(group.zeros));
      } else {
        const int step = is_lower ? kLogLowerStep : kLogStep;
        const std::uint32_t steps =
            kIsFp8 && kLogStep == 0 ? codes : fma(codes, powers(step, step), own(group.zeros));
        fragment.pairs[i] = fma(steps, own(group.scales), own(group.offsets));
      }
    }
    return fragment;
  }

  /// What the sums of rows r and r + 8 are to be multiplied by.
  [[nodiscard]] __device__ __forceinline__ float2 sum_scales(const std::byte* record) const {
    if (layout_.scales != Scales::whole_row) return {kSumScale, kSumScale};
    return read<float2>(record, row_);
  }

 private:
  /// The pair 2^low, 2^high.
  __device__ static constexpr std::uint32_t powers(int low, int high) {
    const auto bits = [](int log) { return kIsHalf ? (15U + log) << 10 : (127U + log) << 7; };
    return bits(low) | bits(high) << 16;
  }

  __device__ __forceinline__ static Packed packed(std::uint32_t bits) {
    return reinterpret_cast<const Packed&>(bits);
  }

  __device__ __forceinline__ static std::uint32_t bits_of(Packed pair) {
    return reinterpret_cast<const std::uint32_t&>(pair);
  }

  // These cost no instruction: the FMA's operand names the half.
  __device__ __forceinline__ static std::uint32_t low_twice(std::uint32_t bits) {
    return bits_of({packed(bits).x, packed(bits).x});
  }

  __device__ __forceinline__ static std::uint32_t high_twice(std::uint32_t bits) {
    return bits_of({packed(bits).y, packed(bits).y});
  }

  __device__ __forceinline__ static std::uint32_t fma(std::uint32_t a, std::uint32_t b,
                                                      std::uint32_t c) {
    return bits_of(__hfma2(packed(a), packed(b), packed(c)));
  }

  __device__ __forceinline__ static std::uint32_t times(std::uint32_t a, std::uint32_t b) {
    return bits_of(__hmul2(packed(a), packed(b)));
  }

  /// What the first FMA adds, for two zero points of a byte each.
  __device__ __forceinline__ static std::uint32_t zeros_from(std::uint32_t bytes) {
    // In float16 the 1024 under a high nibble counts as 64, which leaves 960 / 8 to add.
    constexpr std::uint32_t kRest = kIsHalf && kCodes == Codes::nibbles ? 0x57800000 : 0;
    return fma(__byte_perm(bytes, kMagic, 0x5150), powers(kLogStep, kLogStep) | kNegative, kRest);
  }

  __device__ __forceinline__ static std::uint32_t narrow_scales(float2 scales) {
    return Pair::narrow(scales.x * (1 << kLogUnit), scales.y * (1 << kLogUnit));
  }

  const Layout& layout_;
  int row_;
  int scales_ = static_cast<int>(layout_.scales);  ///< In a register, for the usual cases.
  std::uint32_t zeros_;
};

/// Its zero point times a scale is a bfloat16 too.
inline bool takes_one_step(DType dtype, const Layout& layout) {
  return dtype == DType::bfloat16 && layout.codes == Codes::nibbles && !layout.has_zero_points &&
         layout.scales <= Scales::float16;
}

template <Codes kCodes>
using CodesTag = std::integral_constant<Codes, kCodes>;

/// Calls `visit` with an element of the type and a tag of the codes.
template <class Visit>
auto dispatch(std::string_view operation, DType dtype, Codes codes, const Visit& visit) {
  return core::dispatch(operation, core::kHalfTypes, dtype, [&]<DType kType>(core::Tag<kType>) {
    using Element = core::cuda::Element<kType>;
    if (codes == Codes::nibbles) return visit(Element{}, CodesTag<Codes::nibbles>{});
    if (codes == Codes::bytes) return visit(Element{}, CodesTag<Codes::bytes>{});
    return visit(Element{}, CodesTag<Codes::fp8>{});
  });
}

}  // namespace griffin::nn::tiled
