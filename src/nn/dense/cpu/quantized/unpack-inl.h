/// From layout.h's bytes to vectors, whose lanes are adjacent rows of the matrix. Highway includes
/// this again for each instruction set.
#if defined(GRIFFIN_QUANTIZED_UNPACK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIFFIN_QUANTIZED_UNPACK_INL_H
#undef GRIFFIN_QUANTIZED_UNPACK_INL_H
#else
#define GRIFFIN_QUANTIZED_UNPACK_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <utility>

#include "nn/dense/cpu/quantized/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::cpu::packed::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, kPanelColumns>;
template <class Lane>
inline constexpr hn::Rebind<Lane, FloatTag> kTagOf;
inline constexpr auto kFloats = kTagOf<float>;
inline constexpr auto kInts = kTagOf<std::int32_t>;
inline constexpr std::int64_t kLanes = hn::MaxLanes(kFloats);

using Floats = hn::Vec<FloatTag>;
/// Often each lane is a pair of 16-bit integers.
using Ints = hn::Vec<hn::RebindToSigned<FloatTag>>;

template <class Lane>
HWY_INLINE auto load_as(const std::byte* array, std::int64_t column) {
  return hn::LoadU(kTagOf<Lane>, reinterpret_cast<const Lane*>(array) + column);
}

template <class Lane>
HWY_INLINE Ints load_ints(const std::byte* array, std::int64_t column) {
  return hn::PromoteTo(kInts, load_as<Lane>(array, column));
}

/// Highway widens only finite values rightly, and scales are.
HWY_INLINE Floats load_halves(const std::byte* array, std::int64_t column) {
  return hn::PromoteTo(kFloats, load_as<hwy::float16_t>(array, column));
}

HWY_INLINE void read_scales(const std::byte* header, DType dtype, float* scales) {
  if (dtype == DType::float16) {
    for (std::int64_t i = 0; i < kBlockColumns; i += kLanes)
      hn::Store(load_halves(header, i), kFloats, scales + i);
  } else if (dtype == DType::bfloat16) {
    for (std::int64_t i = 0; i < kBlockColumns; i += kLanes) {
      const Ints bits = hn::ShiftLeft<16>(load_ints<std::uint16_t>(header, i));
      hn::Store(hn::BitCast(kFloats, bits), kFloats, scales + i);
    }
  } else {
    for (std::int64_t i = 0; i < kBlockColumns; i += kLanes)
      hn::Store(load_as<float>(header, i), kFloats, scales + i);
  }
}

/// A K-quant's scales or minimums: a float16 of the super-block times a byte of the group.
HWY_INLINE void read_products(const std::byte* halves, const std::byte* bytes, float* products) {
  for (std::int64_t i = 0; i < kBlockColumns; i += kLanes) {
    const Floats factors = hn::ConvertTo(kFloats, load_ints<std::int8_t>(bytes, i));
    hn::Store(hn::Mul(load_halves(halves, i), factors), kFloats, products + i);
  }
}

/// Leaves the zero points alone where the format has none.
HWY_INLINE void read_constants(const Cursor& cursor, Constants& out) {
  const Layout& layout = cursor.layout();
  const std::byte* header = cursor.header();
  if (layout.is_k_quant()) {
    const std::int64_t groups = layout.format.scheme == Scheme::q6_k ? 2 : 1;
    const std::byte* own = header + cursor.step_in_span() * groups * kBlockColumns;
    for (std::int64_t i = 0; i < groups; ++i)
      read_products(header, own + layout.group_scales + i * kBlockColumns, out.scales[i]);
    if (layout.has_minimums())
      read_products(header + layout.minimums, own + layout.group_minimums, out.minimums);
    return;
  }
  read_scales(header, layout.format.scale_dtype, out.scales[0]);
  if (!layout.format.zero_points) return;
  for (std::int64_t i = 0; i < kBlockColumns; i += kLanes)
    hn::Store(load_ints<std::uint8_t>(header + layout.zero_points, i), kInts, out.zero_points + i);
}

HWY_INLINE void set_default_zero_points(Scheme scheme, Constants& out) {
  for (std::int64_t i = 0; i < kBlockColumns; i += kLanes)
    hn::Store(hn::Set(kInts, quantized::default_zero_point(scheme)), kInts, out.zero_points + i);
}

/// One field of a pair of codes, moved to bit `kTo` of each half.
template <Field kField, int kPair, int kTo>
HWY_INLINE Ints load_field(const std::byte* codes) {
  constexpr int kFrom = kField.shift(kPair);
  Ints words = load_as<std::int32_t>(codes + kField.line(kPair) * kLineBytes, 0);
#if HWY_TARGET != HWY_SCALAR
  // A half's top field needs no mask.
  if constexpr (kTo == 0 && kFrom + kField.width == 16) {
    const hn::Repartition<std::uint16_t, FloatTag> halves;
    return hn::BitCast(kInts, hn::ShiftRight<kFrom>(hn::BitCast(halves, words)));
  }
#endif
  if constexpr (kFrom > kTo) words = hn::ShiftRight<kFrom - kTo>(words);
  if constexpr (kFrom < kTo) words = hn::ShiftLeft<kTo - kFrom>(words);
  return hn::And(words, hn::Set(kInts, (((1 << kField.width) - 1) << kTo) * 0x1'0001));
}

/// The codes of k = 2·kPair and the next, from the words at `codes` on.
template <int kBits, int kPair>
HWY_INLINE Ints load_pair(const std::byte* codes) {
  const Ints low = load_field<low_field(kBits), kPair, 0>(codes);
  if constexpr (high_field(kBits).width == 0) {
    return low;
  } else {
    return hn::Or(low, load_field<high_field(kBits), kPair, 4>(codes));
  }
}

template <int kBits, int... kPairs>
HWY_INLINE void unpack_integers(const Cursor& cursor, UnpackedStep& out,
                                std::integer_sequence<int, kPairs...> /*pairs*/) {
  // With 2^15 added to each half, the low one never borrows from the high one.
  const Ints tops = hn::Set(kInts, static_cast<std::int32_t>(0x8000'8000));
  auto* HWY_RESTRICT words = reinterpret_cast<std::int32_t*>(out.pairs);
#pragma GCC unroll 1
  for (std::int64_t i = 0; i < kBlockColumns; i += kLanes) {
    const std::byte* HWY_RESTRICT codes = cursor.codes(i);
    const Ints zero_points = hn::Load(kInts, out.constants.zero_points + i);
    const Ints offset = hn::Sub(tops, hn::Or(zero_points, hn::ShiftLeft<16>(zero_points)));
    (hn::Store(hn::Xor(hn::Add(load_pair<kBits, kPairs>(codes), offset), tops), kInts,
               words + kPairs * kBlockColumns + i),
     ...);
  }
}

/// As in widen_fp8, by way of a float16.
inline void unpack_fp8(const Cursor& cursor, std::int64_t step, UnpackedChunk& out) {
  constexpr auto kShorts = kTagOf<std::int16_t>;
  HWY_ALIGN float scales[kBlockColumns];
  read_scales(cursor.header(), cursor.layout().format.scale_dtype, scales);
  for (std::int64_t i = 0; i < kBlockColumns; i += kLanes) {
    const std::byte* codes = cursor.codes<std::int8_t>(i);
    const Floats scale = hn::Mul(hn::Load(kFloats, scales + i), hn::Set(kFloats, 256));
    auto* lines = out.panels[i / kPanelColumns] + step * kStepK;
    for (std::int64_t k = 0; k < kStepK; ++k) {
      const auto bytes = hn::PromoteTo(kShorts, load_as<std::int8_t>(codes, k * kPanelColumns));
      const auto bits = hn::AndNot(hn::Set(kShorts, 0x4000), hn::ShiftLeft<7>(bytes));
      const Floats values = hn::PromoteTo(kFloats, hn::BitCast(kTagOf<hwy::float16_t>, bits));
      hn::Store(hn::Mul(values, scale), kFloats, lines[k] + i % kPanelColumns);
    }
  }
}

HWY_INLINE void prefetch(const std::byte* start, std::int64_t distance, std::int64_t bytes) {
  // It may lie past the matrix, where no pointer may point.
  const std::intptr_t first = reinterpret_cast<std::intptr_t>(start) + distance;
  for (std::intptr_t line = first; line < first + bytes; line += kLineBytes)
    __builtin_prefetch(reinterpret_cast<const void*>(line), 0,
                       2);  // NOLINT(performance-no-int-to-ptr)
}

/// Fetches this step's counterpart in the next chunk into L2, and the start of a later header.
HWY_INLINE void prefetch_next_chunk(const Cursor& cursor) {
  const std::int64_t bytes = cursor.layout().step_bytes();
  for (std::int64_t lane = 0; lane < kBlockColumns; lane += kPanelColumns)
    prefetch(cursor.codes(lane), kChunkSteps * bytes, bytes);
  prefetch(cursor.header(), 2 * kChunkSteps * cursor.layout().header_bytes, 2 * kLineBytes);
}

inline void unpack(Cursor& cursor, std::int64_t steps, UnpackedChunk& out) {
  constexpr auto kPairs = std::make_integer_sequence<int, kStepPairs>();
  const Layout& layout = cursor.layout();
  for (std::int64_t step = 0; step < steps; ++step, cursor.advance()) {
    prefetch_next_chunk(cursor);
    if (layout.format.scheme == Scheme::fp8) {
      unpack_fp8(cursor, step, out);
      continue;
    }
    UnpackedStep& unpacked = out.steps[step];
    set_default_zero_points(layout.format.scheme, unpacked.constants);
    read_constants(cursor, unpacked.constants);
    if (layout.bits == 4) unpack_integers<4>(cursor, unpacked, kPairs);
    if (layout.bits == 5) unpack_integers<5>(cursor, unpacked, kPairs);
    if (layout.bits == 6) unpack_integers<6>(cursor, unpacked, kPairs);
    if (layout.bits == 8) unpack_integers<8>(cursor, unpacked, kPairs);
  }
}

}  // namespace griffin::nn::cpu::packed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
