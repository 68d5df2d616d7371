/// Products of integer codes and 16-bit activations, as outer products of pairs along K. A group's
/// sum is exact in 32 bits, and is then scaled into a float32 accumulator. Highway includes this
/// again for each instruction set.
#if defined(GRIFFIN_QUANTIZED_MULTIPLY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIFFIN_QUANTIZED_MULTIPLY_INL_H
#undef GRIFFIN_QUANTIZED_MULTIPLY_INL_H
#else
#define GRIFFIN_QUANTIZED_MULTIPLY_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <utility>

#include "nn/dense/cpu/quantized/unpack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::cpu::packed::HWY_NAMESPACE {

/// Adds the products of two pairs to each lane of `sums`. It is the twin of Vnni.
struct MultiplyAdd {
  static HWY_INLINE void add(Ints a, Ints b, Ints& sums) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    // Left to itself, the compiler regroups the additions until it runs out of registers.
    Ints products;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sums.raw), "=&v"(products.raw)
        : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET == HWY_SCALAR
    sums.raw += static_cast<std::int16_t>(a.raw) * static_cast<std::int16_t>(b.raw) +
                (a.raw >> 16) * (b.raw >> 16);
#else
    const hn::Repartition<std::int16_t, FloatTag> halves;
    Ints odd = hn::Zero(kInts);
    const Ints even = hn::ReorderWidenMulAccumulate(kInts, hn::BitCast(halves, a),
                                                    hn::BitCast(halves, b), hn::Zero(kInts), odd);
    sums = hn::Add(sums, hn::RearrangeToOddPlusEven(even, odd));
#endif
  }
};

#if HWY_TARGET == HWY_AVX3
struct Vnni {
  static HWY_INLINE void add(Ints a, Ints b, Ints& sums) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
  }
};
#elif HWY_TARGET == HWY_AVX2
struct Vnni {
  static HWY_INLINE void add(Ints a, Ints b, Ints& sums) {
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums.raw) : "x"(a.raw), "x"(b.raw));
  }
};
#endif

/// Vectors of sums for each token of a strip: two where there are only 16 registers.
inline constexpr int kStripVectors = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4 ? 2 : 4;

/// And for a lone token, whose codes take registers too.
inline constexpr int kTokenVectors = 4;

HWY_INLINE void round_step(const float* values, InputStep& out) {
  constexpr int kVectors = kStepK / kLanes;
  // Magnitudes order as their bits do, with NaN last.
  Ints largest = hn::Zero(kInts);
  for (int v = 0; v < kVectors; ++v) {
    const Floats magnitudes = hn::Abs(hn::LoadU(kFloats, values + v * kLanes));
    largest = hn::Max(largest, hn::BitCast(kInts, magnitudes));
  }
  // The largest lands in [2^14, 2^15), unless the scale would then be denormal.
  const int exponent = std::max(hn::GetLane(hn::MaxOfLanes(kInts, largest)) >> 23, 15);
  if (exponent == 255) {
    out = {{}, {}, std::numeric_limits<float>::quiet_NaN(), 0};
    return;
  }
  out.scale = std::bit_cast<float>((exponent - 14) << 23);
  const Floats reciprocal = hn::Set(kFloats, std::bit_cast<float>((254 + 14 - exponent) << 23));
  Ints sums = hn::Zero(kInts);
  for (int v = 0; v < kVectors; ++v) {
    const Floats exact = hn::Mul(hn::LoadU(kFloats, values + v * kLanes), reciprocal);
    const Ints rounded = hn::Min(hn::NearestInt(exact), hn::Set(kInts, 32767));
    hn::StoreU(hn::DemoteTo(kTagOf<std::int16_t>, rounded), kTagOf<std::int16_t>,
               out.values + v * kLanes);
    sums = hn::Add(sums, rounded);
    if (2 * (v + 1) == kVectors) out.sums[0] = hn::GetLane(hn::SumOfLanes(kInts, sums));
  }
  out.sums[1] = hn::GetLane(hn::SumOfLanes(kInts, sums));
  out.total = static_cast<float>(out.sums[1]) * out.scale;
}

inline void round_input(const float* values, std::int64_t k, InputStep* out) {
  for (; k >= kStepK; k -= kStepK, values += kStepK) round_step(values, *out++);
  if (k == 0) return;
  float last[kStepK] = {};
  std::copy_n(values, k, last);
  round_input(last, kStepK, out);
}

HWY_INLINE Ints broadcast_pair(const InputStep& input, std::int64_t pair) {
  std::int32_t both = 0;
  std::memcpy(&both, input.values + 2 * pair, sizeof(both));
  return hn::Set(kInts, both);
}

HWY_INLINE void add_scaled(Ints sums, const float* scales, Floats input_scale, float* acc) {
  const Floats scaled = hn::Mul(hn::ConvertTo(kFloats, sums), hn::Load(kFloats, scales));
  hn::Store(hn::MulAdd(scaled, input_scale, hn::Load(kFloats, acc)), kFloats, acc);
}

HWY_INLINE void subtract_minimums(const InputStep& input, const Constants& constants, float* acc) {
  const Floats total = hn::Set(kFloats, input.total);
  for (std::int64_t i = 0; i < kBlockColumns; i += kLanes) {
    const Floats minimums = hn::Load(kFloats, constants.minimums + i);
    hn::Store(hn::NegMulAdd(minimums, total, hn::Load(kFloats, acc + i)), kFloats, acc + i);
  }
}

/// One group, of the pairs from `first` to `last`, for the tile of a strip that starts at `column`.
template <class Dot, int kTokens>
HWY_INLINE void multiply_tile(const InputChunk* strip, std::int64_t step, const UnpackedStep& codes,
                              core::Range pairs, std::int64_t column, float* acc) {
  Ints sums[kTokens][kStripVectors];
#pragma GCC unroll 32
  for (int i = 0; i < kTokens * kStripVectors; ++i)
    sums[i / kStripVectors][i % kStripVectors] = hn::Zero(kInts);
  for (std::int64_t first = pairs.begin; first < pairs.end; first += 4) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const auto* words = reinterpret_cast<const std::int32_t*>(codes.pairs[first + i] + column);
      Ints weights[kStripVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kStripVectors; ++v) weights[v] = hn::Load(kInts, words + v * kLanes);
#pragma GCC unroll 6
      for (int token = 0; token < kTokens; ++token) {
        const Ints pair = broadcast_pair(strip[token][step], first + i);
#pragma GCC unroll 4
        for (int v = 0; v < kStripVectors; ++v) Dot::add(pair, weights[v], sums[token][v]);
      }
    }
  }
  const float* scales = codes.constants.scales[pairs.begin == 0 ? 0 : 1] + column;
#pragma GCC unroll 6
  for (int token = 0; token < kTokens; ++token) {
    const Floats input_scale = hn::Set(kFloats, strip[token][step].scale);
    float* own = acc + token * kBlockColumns + column;
#pragma GCC unroll 4
    for (int v = 0; v < kStripVectors; ++v)
      add_scaled(sums[token][v], scales + v * kLanes, input_scale, own + v * kLanes);
  }
}

template <class Dot, int kTokens>
HWY_NOINLINE void multiply_step(const InputChunk* strip, std::int64_t step,
                                const UnpackedStep& codes, core::Range pairs, float* acc) {
#pragma GCC unroll 1
  for (std::int64_t column = 0; column < kBlockColumns; column += kStripVectors * kLanes)
    multiply_tile<Dot, kTokens>(strip, step, codes, pairs, column, acc);
}

template <class Dot>
void multiply_strip(const InputChunk* strip, std::int64_t tokens, const UnpackedChunk& chunk,
                    std::int64_t steps, const Layout& layout, float* acc) {
  const auto multiply = tokens == 2   ? multiply_step<Dot, 2>
                        : tokens == 4 ? multiply_step<Dot, 4>
                                      : multiply_step<Dot, kStripRows>;
  const std::int64_t group = layout.format.scheme == Scheme::q6_k ? kStepPairs / 2 : kStepPairs;
  for (std::int64_t step = 0; step < steps; ++step) {
    const UnpackedStep& codes = chunk.steps[step];
    for (std::int64_t first = 0; first < kStepPairs; first += group)
      multiply(strip, step, codes, {first, first + group}, acc);
    if (!layout.has_minimums()) continue;
    for (std::int64_t token = 0; token < tokens; ++token)
      subtract_minimums(strip[token][step], codes.constants, acc + token * kBlockColumns);
  }
}

template <class Dot, int kBits, int kPair>
HWY_INLINE void add_pair(const InputStep& input, const std::byte* const (&codes)[kTokenVectors],
                         Ints (&sums)[kTokenVectors]) {
  const Ints pair = broadcast_pair(input, kPair);
#pragma GCC unroll 4
  for (int v = 0; v < kTokenVectors; ++v)
    Dot::add(pair, load_pair<kBits, kPair>(codes[v]), sums[v]);
}

/// One group of a lone token. The codes keep their zero point, which the sums start without.
template <class Dot, int kBits, int kGroup, int... kPairs>
HWY_INLINE void multiply_group(const InputStep& input, const Cursor& cursor,
                               const Constants& constants, float* acc,
                               std::integer_sequence<int, kPairs...> /*pairs*/) {
  constexpr int kCount = sizeof...(kPairs);
  const std::int32_t before = kGroup == 0 ? 0 : input.sums[0];
  const Ints negated = hn::Set(kInts, before - input.sums[(kGroup + 1) * kCount / kStepPairs]);
#pragma GCC unroll 1
  for (std::int64_t column = 0; column < kBlockColumns; column += kTokenVectors * kLanes) {
    const std::byte* codes[kTokenVectors];
    Ints sums[kTokenVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kTokenVectors; ++v) {
      codes[v] = cursor.codes(column + v * kLanes);
      sums[v] = hn::Mul(negated, hn::Load(kInts, constants.zero_points + column + v * kLanes));
    }
    (add_pair<Dot, kBits, kGroup * kCount + kPairs>(input, codes, sums), ...);
#pragma GCC unroll 4
    for (int v = 0; v < kTokenVectors; ++v) {
      const std::int64_t i = column + v * kLanes;
      add_scaled(sums[v], constants.scales[kGroup] + i, hn::Set(kFloats, input.scale), acc + i);
    }
  }
}

template <class Dot, int kBits>
HWY_NOINLINE void multiply_codes(const InputStep& input, const Cursor& cursor,
                                 const Constants& constants, float* acc) {
  constexpr bool kHasTwoGroups = kBits == 6;
  constexpr auto kPairs = std::make_integer_sequence<int, kStepPairs / (kHasTwoGroups ? 2 : 1)>();
  multiply_group<Dot, kBits, 0>(input, cursor, constants, acc, kPairs);
  if constexpr (kHasTwoGroups) multiply_group<Dot, kBits, 1>(input, cursor, constants, acc, kPairs);
}

/// Whether a lone token's steady reads gain by prefetching. On an Emerald Rapids that adds a
/// quarter, and on a Zen 3 it takes a fifth away.
inline bool repays_prefetching() {
#if HWY_ARCH_X86
  return __builtin_cpu_is("intel");
#else
  return false;
#endif
}

template <class Dot>
void multiply_token(const InputChunk* token, Cursor block, float* acc) {
  const Layout& layout = block.layout();
  const auto multiply = layout.bits == 4   ? multiply_codes<Dot, 4>
                        : layout.bits == 5 ? multiply_codes<Dot, 5>
                        : layout.bits == 6 ? multiply_codes<Dot, 6>
                                           : multiply_codes<Dot, 8>;
  const bool prefetches = repays_prefetching();
  Constants constants;
  set_default_zero_points(layout.format.scheme, constants);
  for (std::int64_t step = 0; step < layout.steps; ++step, block.advance()) {
    const InputStep& input = token[step / kChunkSteps][step % kChunkSteps];
    if (prefetches) prefetch_next_chunk(block);
    if (block.step_in_span() == 0 || layout.is_k_quant()) read_constants(block, constants);
    multiply(input, block, constants, acc);
    if (layout.has_minimums()) subtract_minimums(input, constants, acc);
  }
}

}  // namespace griffin::nn::cpu::packed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
