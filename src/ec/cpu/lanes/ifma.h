/// The instructions under the lanes, on AVX-512 IFMA. twin.h says what each of them does.
#pragma once

#include <immintrin.h>

#include <array>
#include <cstdint>

#include "ec/math/windows.h"

#ifndef GRIFFIN_LANES
#define GRIFFIN_LANES ifma
#endif
#define GRIFFIN_LANES_OPERATION inline __attribute__((always_inline))
#define GRIFFIN_EACH_PART _Pragma("GCC unroll 2")

namespace griffin::ec::cpu::lanes::GRIFFIN_LANES {

using Register = std::uint64_t __attribute__((vector_size(64)));

inline constexpr const char* kName = "IFMA";
#ifndef X_PARTS
#define X_PARTS 2
#endif
inline constexpr int kParts = X_PARTS;

namespace detail {

GRIFFIN_HOST_DEVICE __m512i raw(Register a) { return reinterpret_cast<__m512i>(a); }
GRIFFIN_HOST_DEVICE Register typed(__m512i a) { return reinterpret_cast<Register>(a); }

/// In three rounds, of which each swaps a bit of the register's index with that of the lane's.
GRIFFIN_HOST_DEVICE std::array<Register, 8> transposed(std::array<Register, 8> rows) {
  constexpr Register kLane{0, 1, 2, 3, 4, 5, 6, 7};
#pragma GCC unroll 3
  for (unsigned bit = 1; bit < 8; bit *= 2) {
    const Register first = (kLane & ~bit) | (kLane & bit) * (8 / bit);
#pragma GCC unroll 8
    for (unsigned i = 0; i < 8; ++i) {
      if ((i & bit) != 0) continue;
      const __m512i a = raw(rows[i]);
      const __m512i b = raw(rows[i + bit]);
      rows[i] = typed(_mm512_permutex2var_epi64(a, raw(first), b));
      rows[i + bit] = typed(_mm512_permutex2var_epi64(a, raw(first + bit), b));
    }
  }
  return rows;
}

}  // namespace detail

GRIFFIN_HOST_DEVICE Register add_low_product(Register sum, Register a, Register b) {
  using detail::raw;
  return detail::typed(_mm512_madd52lo_epu64(raw(sum), raw(a), raw(b)));
}

GRIFFIN_HOST_DEVICE Register add_high_product(Register sum, Register a, Register b) {
  using detail::raw;
  return detail::typed(_mm512_madd52hi_epu64(raw(sum), raw(a), raw(b)));
}

/// Intel's cores shift on the one port that multiplies, but pick bytes on the other.
template <int kFirstBit>
GRIFFIN_HOST_DEVICE Register top_bits(Register a) {
#ifdef X_SHIFT
  return a >> kFirstBit;
#else
  constexpr __mmask64 kBytes = 0x0101010101010101 * (kFirstBit < 52 ? 3 : 1);
  const __m512i offsets = _mm512_set1_epi64(kFirstBit | (kFirstBit + 8) << 8);
  return detail::typed(_mm512_maskz_multishift_epi64_epi8(kBytes, offsets, detail::raw(a)));
#endif
}

template <int kShift>
GRIFFIN_HOST_DEVICE Register shift_pair(Register low, Register high) {
  return detail::typed(_mm512_shrdi_epi64(detail::raw(low), detail::raw(high), kShift));
}

GRIFFIN_HOST_DEVICE Register signed_half(Register a) { return detail::typed(detail::raw(a) >> 1); }

GRIFFIN_HOST_DEVICE Register less_mask(Register a, Register b) {
  auto mask = reinterpret_cast<Register>(a < b);
  asm("" : "+v"(mask));  // Or else a select could become a masked load, which may skip memory.
  return mask;
}

GRIFFIN_HOST_DEVICE Register pick(const std::uint64_t* sixteen, Register index) {
  return detail::typed(_mm512_permutex2var_epi64(_mm512_loadu_si512(sixteen), detail::raw(index),
                                                 _mm512_loadu_si512(sixteen + 8)));
}

GRIFFIN_HOST_DEVICE std::array<Register, 8> load_entries(const TableEntry* entries,
                                                         const std::uint64_t* indices) {
  std::array<Register, 8> rows;
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) rows[i] = detail::typed(_mm512_load_si512(entries + indices[i]));
  return detail::transposed(rows);
}

GRIFFIN_HOST_DEVICE void store_entries(const std::array<Register, 8>& words, TableEntry* entries) {
  const std::array<Register, 8> rows = detail::transposed(words);
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) _mm512_store_si512(entries + i, detail::raw(rows[i]));
}

}  // namespace griffin::ec::cpu::lanes::GRIFFIN_LANES
