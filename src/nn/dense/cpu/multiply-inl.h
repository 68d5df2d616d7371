/// The GEMM's microkernel: a strip of input times a block of weights, as outer products along K
/// into accumulators that stay in registers. Highway includes this again for each instruction set.
#if defined(GRIFFIN_MULTIPLY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIFFIN_MULTIPLY_INL_H
#undef GRIFFIN_MULTIPLY_INL_H
#else
#define GRIFFIN_MULTIPLY_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/float16.h"
#include "nn/common/cpu/transpose-inl.h"
#include "nn/common/cpu/widen-inl.h"
#include "nn/dense/cpu/blocking.h"
#include "nn/dense/cpu/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::cpu::HWY_NAMESPACE {

/// Vectors of accumulators for each row of a strip: four where there are 32 registers.
inline constexpr int kStripVectors = HWY_ARCH_ARM_A64 || kLanes == 16 ? 4 : 2;

/// A GEMV waits for memory, which delivers four streams a third faster than one, and sixteen a
/// tenth faster again. So it reads as many panels, and runs of each, as there are registers for.
inline constexpr int kRowVectors = std::min<int>(kBlockColumns / kLanes, 8);
inline constexpr int kRowRuns = kLanes == 16 ? 4 : 1;

/// A sum starts afresh after this many terms, since its rounding errors grow with its size. That
/// costs 2%, and cuts the error of GPT-2's logits by more than half. Dot products need no
/// runs, as their lanes divide the terms.
inline constexpr std::int64_t kRunK = 192;

/// About a hundred cycles ahead. The processor's own prefetch from L2 falls behind on a shared
/// core.
inline constexpr std::int64_t kPrefetchSteps = 8;

/// A lone panel must run further ahead to keep as many lines on their way from memory.
inline constexpr std::int64_t kPanelPrefetchSteps = 32;

/// A place in a block whose adjacent weights are of adjacent columns: panels, or else in_out.
template <class Element, bool kInPanels>
class Cursor {
 public:
  /// The steps in a line. A cursor moves by whole lines.
  static constexpr int kSteps = kInPanels && std::is_same_v<Element, core::BFloat16> ? 2 : 1;

  HWY_INLINE Cursor(const Block& block, std::int64_t column)
      : stride_(block.stride), line_(static_cast<const Element*>(block.data) + offset_of(column)) {}

  [[nodiscard]] HWY_INLINE Cursor after(std::int64_t steps) const {
    Cursor later = *this;
    later.line_ += steps * (kInPanels ? kPanelColumns : stride_);
    return later;
  }

  /// One of the line's steps.
  template <int kVectors>
  HWY_INLINE void load(int step, Vector (&weights)[kVectors]) const {
    constexpr std::int64_t kAhead =
        kInPanels && kVectors * kLanes == kPanelColumns ? kPanelPrefetchSteps : kPrefetchSteps;
    const Element* ahead = after(kAhead * sizeof(float) / sizeof(Element)).line_;
    for (int i = 0; step == 0 && i < kVectors * kLanes / kPanelColumns; ++i) {
      __builtin_prefetch(ahead + offset_of(i * kPanelColumns), 0, kInPanels ? 3 : 2);
    }
    for (int v = 0; v < kVectors; ++v) {
      if constexpr (kSteps == 2) {
        weights[v] = widen_half(load_pairs(line_ + offset_of(v * kLanes)), step);
      } else {
        weights[v] = load_widened(kTag, line_ + offset_of(v * kLanes));
      }
    }
  }

 private:
  [[nodiscard]] HWY_INLINE std::int64_t offset_of(std::int64_t column) const {
    return kInPanels ? column / kPanelColumns * stride_ + column % kPanelColumns * kSteps : column;
  }

  std::int64_t stride_;
  const Element* line_;
};

/// Vectors of accumulators that stay in registers.
template <int kRows, int kVectors>
struct Tile {
  Vector rows[kRows][kVectors];

  HWY_INLINE Tile() {
    for (auto& row : rows) {
      for (Vector& sum : row) sum = hn::Zero(kTag);
    }
  }

  HWY_INLINE void add_product(int row, float input, const Vector (&weights)[kVectors]) {
    const Vector value = hn::Set(kTag, input);
    for (int v = 0; v < kVectors; ++v) rows[row][v] = hn::MulAdd(value, weights[v], rows[row][v]);
  }

  /// With a `pitch` of 0, the rows add up.
  HWY_INLINE void store(float* acc, std::int64_t pitch, bool add) const {
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        float* sum = acc + row * pitch + v * kLanes;
        hn::Store(add ? hn::Add(rows[row][v], hn::Load(kTag, sum)) : rows[row][v], kTag, sum);
      }
    }
  }
};

template <int kRows, class Cursor>
void multiply_rows(const ConstMatrix& strip, const Block& block, bool add, float* acc) {
  constexpr int kSteps = Cursor::kSteps;
  const std::int64_t pitch = strip.pitch;
  const std::int64_t columns = block.is_one_panel ? kPanelColumns : kBlockColumns;
  for (std::int64_t column = 0; column < columns; column += kStripVectors * kLanes) {
    const auto* input = static_cast<const float*>(strip.data);
    Cursor cursor(block, column);
    // With K = 0, one empty run still makes zeros.
    for (std::int64_t start = 0; start == 0 || start < strip.columns; start += kRunK) {
      const std::int64_t steps = std::min(kRunK, strip.columns - start);
      Tile<kRows, kStripVectors> tile;
      const auto add_step = [&](int step) HWY_ATTR __attribute__((always_inline)) {
        Vector weights[kStripVectors];
        cursor.load(step, weights);
        for (int row = 0; row < kRows; ++row)
          tile.add_product(row, input[row * pitch + step], weights);
      };
      const float* end = input + steps / kSteps * kSteps;
#pragma GCC unroll 4
      for (; input != end; input += kSteps, cursor = cursor.after(kSteps)) {
        add_step(0);
        if constexpr (kSteps == 2) add_step(1);
      }
      if (steps % kSteps != 0) add_step(0);
      tile.store(acc + column, kBlockColumns, add || start > 0);
    }
  }
}

/// Adds a GEMV's products over `k` steps to its accumulators, up to kRuns runs at a time.
template <int kRuns, int kVectors, class Cursor>
HWY_INLINE void add_runs(const float* input, Cursor cursor, std::int64_t k, float* acc) {
  while (k >= (kRuns > 1 ? kRuns * kRunK : 1)) {
    const std::int64_t steps = std::min(k, kRunK);
    Tile<kRuns, kVectors> tile;
    const auto add_step = [&](std::int64_t first, int step) HWY_ATTR
        __attribute__((always_inline)) {
#pragma GCC unroll 4
      for (int run = 0; run < kRuns; ++run) {
        Vector weights[kVectors];
        cursor.after(run * kRunK + first).load(step, weights);
        tile.add_product(run, input[run * kRunK + first + step], weights);
      }
    };
    for (std::int64_t first = 0; first < steps; first += Cursor::kSteps) {
      add_step(first, 0);
      if (Cursor::kSteps == 2 && first + 1 < steps) add_step(first, 1);
    }
    tile.store(acc, /*pitch=*/0, /*add=*/true);
    input += kRuns * steps;
    cursor = cursor.after(kRuns * steps);
    k -= kRuns * steps;
  }
  if constexpr (kRuns > 1) add_runs<kRuns - 1, kVectors>(input, cursor, k, acc);
}

template <class Cursor>
void multiply_row(const ConstMatrix& row, const Block& block, bool add, float* acc) {
  if (!add) std::fill_n(acc, kBlockColumns, 0.0F);
  for (std::int64_t column = 0; column < kBlockColumns; column += kRowVectors * kLanes) {
    add_runs<kRowRuns, kRowVectors>(static_cast<const float*>(row.data), Cursor(block, column),
                                    row.columns, acc + column);
  }
}

template <class Cursor>
void multiply_row_by_panel(const ConstMatrix& row, const Block& block, bool add, float* acc) {
  if (!add) std::fill_n(acc, kBlockColumns, 0.0F);
  add_runs<(kLanes >= 8 ? 4 : 1), kPanelColumns / kLanes>(static_cast<const float*>(row.data),
                                                          Cursor(block, 0), row.columns, acc);
}

/// For WeightLayout::out_in, whose vectors run along K. It reads eight rows of weights
/// together at most, since more can fall into one set of L1.
template <int kRows, class Element>
void multiply_along_k(const ConstMatrix& strip, const Block& block, bool add, float* acc) {
  constexpr int kColumns =
      std::min<int>(std::bit_floor(unsigned{kStripRows * kStripVectors / kRows}), 8);
  const auto* input = static_cast<const float*>(strip.data);
  const std::int64_t whole = strip.columns / kLanes * kLanes;
  for (std::int64_t column = 0; column < kBlockColumns; column += kColumns) {
    const Element* weights = static_cast<const Element*>(block.data) + column * block.stride;
    Tile<kRows, kColumns> tile;
    for (std::int64_t step = 0; step < whole; step += kLanes) {
#pragma GCC unroll 8
      for (int i = 0; i < kColumns; ++i) {
        const Element* at = weights + i * block.stride + step;
        __builtin_prefetch(at + 4 * kPanelColumns * sizeof(float) / sizeof(Element));
        const Vector weight = load_widened(kTag, at);
#pragma GCC unroll 8
        for (int row = 0; row < kRows; ++row) {
          Vector& sum = tile.rows[row][i];
          sum = hn::MulAdd(hn::LoadU(kTag, input + row * strip.pitch + step), weight, sum);
        }
      }
    }
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kColumns; ++i) {
      float& sum = acc[i / kColumns * kBlockColumns + column + i % kColumns];
      const Vector total = hn::SumOfLanes(kTag, tile.rows[i / kColumns][i % kColumns]);
      sum = (add ? sum : 0) + hn::GetLane(total);
    }
  }
  for (std::int64_t step = whole; step < strip.columns; ++step) {
    for (std::int64_t column = 0; column < kBlockColumns; ++column) {
      const float weight =
          core::widen(static_cast<const Element*>(block.data)[column * block.stride + step]);
      for (int row = 0; row < kRows; ++row) {
        acc[row * kBlockColumns + column] += input[row * strip.pitch + step] * weight;
      }
    }
  }
}

template <class Element, int kRows = kStripRows>
void multiply_as(const ConstMatrix& strip, const Block& block, bool add, float* acc) {
  if constexpr (kRows > 1) {
    if (strip.rows < kRows) return multiply_as<Element, kRows - 1>(strip, block, add, acc);
  }
  using Panels = Cursor<Element, true>;
  using InOut = Cursor<Element, false>;
  const bool in_panels = block.layout == WeightLayout::panels;
  if (block.layout == WeightLayout::out_in)
    return multiply_along_k<kRows, Element>(strip, block, add, acc);
  if constexpr (kRows == 1) {
    if (block.is_one_panel) return multiply_row_by_panel<Panels>(strip, block, add, acc);
    (in_panels ? multiply_row<Panels> : multiply_row<InOut>)(strip, block, add, acc);
  } else {
    (in_panels ? multiply_rows<kRows, Panels> : multiply_rows<kRows, InOut>)(strip, block, add,
                                                                             acc);
  }
}

inline void multiply(const ConstMatrix& strip, const Block& block, bool add, float* acc) {
  core::dispatch("gemm", core::kFloatTypes, block.dtype, [&]<DType kType>(core::Tag<kType>) {
    multiply_as<core::HostElement<kType>>(strip, block, add, acc);
  });
}

}  // namespace griffin::nn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
