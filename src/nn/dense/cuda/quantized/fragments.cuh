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

 public:
  static constexpr float kSumScale = kOneStep ? 0x1p48F : 1;

  /// `row` is below 8.
  __device__ Expander(const Layout& layout, int row) : layout_(layout), row_(row) {
    // A K-quant's codes count from its minimum. Counting from their middle halves the rounding.
    const int middle = kCodes == Codes::nibbles ? 8 : 16;
    zero_point_ = layout.scales == Scales::with_minimums ? middle : layout.default_zero_point;
    zeros_ = kIsFp8 ? 0 : zeros_from(zero_point_ * 0x0101);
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
        const auto scales = read<std::uint32_t>(record, pair);
        group.scales = times(scales, powers(85, 81));
        group.zeros = times(scales, powers(-45, -45) | 0x80008000);
      });
      return;
    }
    for_each([&](Group& group, Record, int) { group = {zeros_, powers(kLogUnit, kLogUnit), 0}; });
    const Scales scales = layout_.scales;
    if (scales == (kIsHalf ? Scales::float16 : Scales::bfloat16)) {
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
        const auto middle = static_cast<float>(zero_point_);
        group.scales = narrow_scales(scale);
        group.offsets = Pair::narrow(middle * scale.x - minimum.x, middle * scale.y - minimum.y);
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

  /// From a word of row r, and the same of row r + 8. With nibbles they are one word.
  __device__ __forceinline__ static Fragment expand(std::uint32_t upper, std::uint32_t lower,
                                                    const Group& group) {
    Fragment fragment;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const bool is_lower = i % 2 != 0;
      const auto own = [&](std::uint32_t both) {
        return is_lower ? high_twice(both) : low_twice(both);
      };
      const std::uint32_t codes = isolate(is_lower ? lower : upper, i / 2, is_lower);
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
  template <class Value>
  __device__ __forceinline__ static Value read(const std::byte* array, int index) {
    return reinterpret_cast<const Value*>(array)[index];
  }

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

  /// (a & mask) | b in one instruction. The compiler takes two if both are constants.
  __device__ __forceinline__ static std::uint32_t mask_or(std::uint32_t a, std::uint32_t mask,
                                                          std::uint32_t b) {
    std::uint32_t result = 0;
    asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(result) : "r"(a), "r"(mask), "r"(b));
    return result;
  }

  /// Bytes `first` and `first` + 2 of a word, as a pair that is linear in their values.
  __device__ __forceinline__ static std::uint32_t isolate(std::uint32_t word, int first,
                                                          bool is_lower) {
    if constexpr (kIsFp8) {
      const std::uint32_t high = first == 0 ? word << 8 : word;
      constexpr int kShift = kIsHalf ? 1 : 4;  // The exponent is this much wider.
      return mask_or(high >> kShift, 0x7f007f00 >> kShift, high & 0x80008000);
    } else if constexpr (kCodes == Codes::bytes) {
      return __byte_perm(word, kMagic, first == 0 ? 0x5250 : 0x5351);
    } else {
      return mask_or(word >> 8 * first, is_lower ? 0x00f000f0 : 0x000f000f, kMagic);
    }
  }

  /// What the first FMA adds, for two zero points of a byte each.
  __device__ __forceinline__ static std::uint32_t zeros_from(std::uint32_t bytes) {
    constexpr std::uint32_t kNegative = 0x80008000;
    // In float16 the 1024 under a high nibble counts as 64, which leaves 960 / 8 to add.
    constexpr std::uint32_t kRest = kIsHalf && kCodes == Codes::nibbles ? 0x57800000 : 0;
    return fma(__byte_perm(bytes, kMagic, 0x5150), powers(kLogStep, kLogStep) | kNegative, kRest);
  }

  __device__ __forceinline__ static std::uint32_t narrow_scales(float2 scales) {
    return Pair::narrow(scales.x * (1 << kLogUnit), scales.y * (1 << kLogUnit));
  }

  __device__ __forceinline__ static float2 scaled(std::uint32_t halves, float low, float high) {
    const float2 pair = cuda::Pair<__half>::widen(halves);
    return {pair.x * low, pair.y * high};
  }

  const Layout& layout_;
  int row_;
  int zero_point_;
  std::uint32_t zeros_;
};

/// Calls `visit` with the type and the codes as template arguments.
template <class Visit>
auto dispatch(std::string_view operation, DType dtype, Codes codes, const Visit& visit) {
  return core::dispatch(operation, core::kHalfTypes, dtype, [&]<DType kType>(core::Tag<kType>) {
    using Element = core::cuda::Element<kType>;
    if (codes == Codes::nibbles) return visit.template operator()<Element, Codes::nibbles>();
    if (codes == Codes::bytes) return visit.template operator()<Element, Codes::bytes>();
    return visit.template operator()<Element, Codes::fp8>();
  });
}

}  // namespace griffin::nn::tiled
