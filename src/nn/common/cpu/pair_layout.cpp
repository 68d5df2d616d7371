#include "nn/common/cpu/pair_layout.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/simd_targets.h"

// Highway compiles the rest of this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/common/cpu/pair_layout.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "nn/common/cpu/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::cpu::HWY_NAMESPACE {
namespace {

using core::BFloat16;
using core::float_bits::bits_of;
using core::float_bits::to_float;

// The compiler vectorises the loops over a line.

HWY_INLINE void put_line(const BFloat16* HWY_RESTRICT values, std::int64_t row, std::int64_t step,
                         std::int64_t steps, BFloat16* HWY_RESTRICT left) {
  hwy::CopyBytes<kTileK * sizeof(BFloat16)>(values, left + left_offset(row, step, steps));
}

/// Each term is what is left, cut off after eight bits. Cutting cannot overflow, as rounding could.
HWY_INLINE void put_line(const float* HWY_RESTRICT values, std::int64_t row, std::int64_t step,
                         std::int64_t steps, BFloat16* HWY_RESTRICT left) {
  HWY_ALIGN BFloat16 terms[kFloatTerms][kTileK];
#pragma omp simd
  for (std::int64_t i = 0; i < kTileK; ++i) {
    // Adding makes a NaN quiet, and so it stays one when it is cut.
    const float whole = values[i] + 0.0F;
    const float rest = whole - to_float(bits_of(whole) & 0xffff'0000);
    const float last = rest - to_float(bits_of(rest) & 0xffff'0000);
    terms[0][i] = static_cast<BFloat16>(bits_of(whole) >> 16);
    terms[1][i] = static_cast<BFloat16>(bits_of(rest) >> 16);
    terms[2][i] = static_cast<BFloat16>(bits_of(last) >> 16);
  }
  for (std::int64_t i = 0; i < kFloatTerms; ++i) {
    put_line(terms[i], row * kFloatTerms + i, step, steps, left);
  }
}

template <class Element>
void rows_to_left(const ConstMatrix& rows, BFloat16* left) {
  const std::int64_t steps = core::ceil_div(rows.columns, kTileK);
  for (std::int64_t top = 0; top < rows.rows; top += kTileRows) {
    const std::int64_t bottom = std::min(top + kTileRows, rows.rows);
    for (std::int64_t step = 0; step < steps; ++step) {
      const std::int64_t count = std::min(kTileK, rows.columns - step * kTileK);
      for (std::int64_t row = top; row < bottom; ++row) {
        const Element* values =
            static_cast<const Element*>(rows.data) + row * rows.pitch + step * kTileK;
        __builtin_prefetch(values + 4 * kTileK);
        if (sizeof(Element) == 4) __builtin_prefetch(values + 4 * kTileK + kTileK / 2);
        std::array<Element, kTileK> padded;
        if (count < kTileK) {
          padded.fill({});
          std::copy_n(values, count, padded.begin());
          values = padded.data();
        }
        put_line(values, row, step, steps, left);
      }
    }
  }
}

void to_left(const ConstMatrix& rows, BFloat16* left) {
  (rows.dtype == DType::float32 ? rows_to_left<float> : rows_to_left<BFloat16>)(rows, left);
}

void sum_terms(float* acc, std::int64_t rows) {
  for (std::int64_t row = 0; row < rows; ++row) {
    const float* terms = acc + row * kFloatTerms * kPairColumns;
    for (std::int64_t i = 0; i < kPairColumns; i += kLanes) {
      const Vector largest = hn::Load(kTag, terms + i);
      const Vector rest = hn::Add(hn::Load(kTag, terms + kPairColumns + i),
                                  hn::Load(kTag, terms + 2 * kPairColumns + i));
      // An infinite operand leaves NaN in the lesser terms' sums.
      hn::Store(hn::IfThenElse(hn::IsInf(largest), largest, hn::Add(largest, rest)), kTag,
                acc + row * kPairColumns + i);
    }
  }
}

void rows_to_right(const ConstMatrix& rows, BFloat16* right) {
  for (std::int64_t top = 0; top < kPairColumns; top += kTileRows) {
    for (std::int64_t k = 0; k < rows.columns; k += kTileK, right += kTileElements) {
      const auto* source = static_cast<const BFloat16*>(rows.data);
      if (top + kTileRows <= rows.rows && k + kTileK <= rows.columns) {
        transpose_pairs(source + top * rows.pitch + k, rows.pitch, right);
        continue;
      }
      std::array<BFloat16, kTileElements> padded{};
      for (std::int64_t row = top; row < std::min(top + kTileRows, rows.rows); ++row) {
        std::copy_n(source + row * rows.pitch + k, std::min(kTileK, rows.columns - k),
                    &padded[(row - top) * kTileK]);
      }
      transpose_pairs(padded.data(), kTileK, right);
    }
  }
}

void columns_to_right(const ConstMatrix& columns, BFloat16* HWY_RESTRICT right) {
  const std::int64_t padded_k = core::round_up(columns.rows, kTileK);
  for (std::int64_t k = 0; k < padded_k; k += 2) {
    std::array<std::array<BFloat16, kPairColumns>, 2> padded;
    std::array<const BFloat16*, 2> lines{};
    for (std::int64_t i = 0; i < 2; ++i) {
      const bool exists = k + i < columns.rows;
      if (exists) lines[i] = static_cast<const BFloat16*>(columns.data) + (k + i) * columns.pitch;
      if (exists && columns.columns == kPairColumns) continue;
      padded[i].fill({});
      if (exists) std::copy_n(lines[i], columns.columns, padded[i].begin());
      lines[i] = padded[i].data();
    }
    for (std::int64_t first = 0; first < kPairColumns; first += kTileRows) {
      BFloat16* line = right + first * padded_k + k * kTileRows;
#pragma omp simd
      for (std::int64_t i = 0; i < kTileRows; ++i) {
        line[2 * i] = lines[0][first + i];
        line[2 * i + 1] = lines[1][first + i];
      }
    }
  }
}

void widen_panel(const BFloat16* panel, std::int64_t k, float* lines) {
  for (std::int64_t step = 0; step < k; step += 2) {
    __builtin_prefetch(panel + step * kTileRows + 2 * kTileElements);
    for (std::int64_t i = 0; i < kTileRows; i += kLanes) {
      const Vector pairs = load_pairs(panel + step * kTileRows + 2 * i);
      float* line = lines + step * kTileRows + i;
      hn::Store(widen_half(pairs, 0), kTag, line);
      if (step + 1 < k) hn::Store(widen_half(pairs, 1), kTag, line + kTileRows);
    }
  }
}

const PairLayout* target_layout() {
  static constexpr PairLayout kTable{to_left, sum_terms, rows_to_right, columns_to_right,
                                     widen_panel};
  return &kTable;
}

}  // namespace
}  // namespace griffin::nn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace griffin::nn::cpu {

HWY_EXPORT(target_layout);

const PairLayout& pair_layout() { return *HWY_DYNAMIC_DISPATCH(target_layout)(); }

}  // namespace griffin::nn::cpu
#endif
