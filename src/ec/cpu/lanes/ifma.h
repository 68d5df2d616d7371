/// The instructions under the lanes, on AVX-512 IFMA. twin.h says what each of them does.
#pragma once

#include <immintrin.h>

#include <array>
#include <cstdint>

#include "ec/math/windows.h"

#define GRIFFIN_LANES ifma
#define GRIFFIN_LANES_OPERATION inline __attribute__((always_inline))
#define GRIFFIN_EACH_PART _Pragma("GCC unroll 2")

namespace griffin::ec::cpu::lanes::ifma {

using Register = std::uint64_t __attribute__((vector_size(64)));

inline constexpr const char* kName = "IFMA";

/// A product's carries take too long for the processor to look past them to the next product. With
/// a second register to work on meanwhile, k·P is a fifth faster.
inline constexpr int kParts = 2;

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

template <int kShift>
GRIFFIN_HOST_DEVICE Register shift_pair(Register low, Register high) {
  return detail::typed(_mm512_shrdi_epi64(detail::raw(low), detail::raw(high), kShift));
}

GRIFFIN_HOST_DEVICE Register signed_half(Register a) { return detail::typed(detail::raw(a) >> 1); }

GRIFFIN_HOST_DEVICE Register less_mask(Register a, Register b) {
  __m512i mask = _mm512_movm_epi64(_mm512_cmplt_epu64_mask(detail::raw(a), detail::raw(b)));
  asm("" : "+v"(mask));  // Or else a select could become a masked load, which may skip memory.
  return detail::typed(mask);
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

}  // namespace griffin::ec::cpu::lanes::ifma
