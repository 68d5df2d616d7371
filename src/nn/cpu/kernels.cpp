#include "nn/cpu/kernels.h"

#include <algorithm>
#include <array>

#include "nn/cpu/blocking.h"
#include "nn/cpu/float16.h"
#include "nn/cpu/targets.h"

// Highway compiles the rest of this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/cpu/kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "nn/cpu/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, kPanelColumns>;
using Vector = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr std::int64_t kLanes = hn::MaxLanes(kTag);

/// Vectors of sums for each row of a strip: four where there are 32 registers.
constexpr int kStripVectors = HWY_ARCH_ARM_A64 || kLanes == 16 ? 4 : 2;

/// A lone row waits for memory, which delivers four streams a third faster than one, and sixteen a
/// tenth faster again. So it reads as many panels, and runs of each, as there are registers for.
constexpr int kRowVectors = std::min<int>(kBlockColumns / kLanes, 8);
constexpr int kRowRuns = kLanes == 16 ? 4 : 1;

/// About a hundred cycles ahead. The processor's own prefetch from L2 falls behind on a shared
/// core.
constexpr std::int64_t kPrefetchSteps = 8;

HWY_INLINE Vector load_weights(const float* weights) { return hn::Load(kTag, weights); }

HWY_INLINE Vector load_weights(const BFloat16* weights) {
  const hn::RebindToUnsigned<Tag> wide;
  const auto bits =
      hn::Load(hn::Rebind<std::uint16_t, Tag>(), reinterpret_cast<const std::uint16_t*>(weights));
  return hn::BitCast(kTag, hn::ShiftLeft<16>(hn::PromoteTo(wide, bits)));
}

/// A sum starts afresh after this many terms, since its rounding errors grow with its size. That
/// costs 2%, and cuts the error of GPT-2's logits by more than half.
constexpr std::int64_t kRunDepth = 192;

/// kVectors adjacent vectors of a block's weights, at one step of depth.
template <int kVectors, class Element>
struct Cursor {
  const Element* line;
  std::int64_t stride;

  static HWY_INLINE Cursor at(Block block, std::int64_t column, std::int64_t step) {
    return {static_cast<const Element*>(block.data) + column / kPanelColumns * block.stride +
                step * kPanelColumns + column % kPanelColumns,
            block.stride};
  }

  [[nodiscard]] HWY_INLINE Cursor after(std::int64_t steps) const {
    return {line + steps * kPanelColumns, stride};
  }

  HWY_INLINE void load(Vector (&weights)[kVectors]) const {
    constexpr std::int64_t kAhead =
        kPrefetchSteps * kPanelColumns * sizeof(float) / sizeof(Element);
    for (int i = 0; i < kVectors * kLanes / kPanelColumns; ++i) {
      __builtin_prefetch(line + i * stride + kAhead);
    }
    for (int v = 0; v < kVectors; ++v) {
      const std::int64_t column = v * kLanes;
      weights[v] = load_weights(line + column / kPanelColumns * stride + column % kPanelColumns);
    }
  }
};

/// Vectors of sums that stay in registers.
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
  HWY_INLINE void store(float* sums, std::int64_t pitch, bool add) const {
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        float* sum = sums + row * pitch + v * kLanes;
        hn::Store(add ? hn::Add(rows[row][v], hn::Load(kTag, sum)) : rows[row][v], kTag, sum);
      }
    }
  }
};

/// The sums of kRows rows, from `column` of the block on, over a run of depth.
template <int kRows>
HWY_INLINE void multiply_run(const ConstMatrix& strip, Block block, std::int64_t column,
                             core::Range run, bool add, float* sums) {
  const float* input = static_cast<const float*>(strip.data) + run.begin;
  const std::int64_t pitch = strip.pitch;
  auto cursor = Cursor<kStripVectors, float>::at(block, column, run.begin);
  Tile<kRows, kStripVectors> tile;
#pragma GCC unroll 4
  for (const float* end = input + run.size(); input != end; ++input, cursor = cursor.after(1)) {
    Vector weights[kStripVectors];
    cursor.load(weights);
    for (int row = 0; row < kRows; ++row) tile.add_product(row, input[row * pitch], weights);
  }
  tile.store(sums + column, kBlockColumns, add);
}

/// Adds a lone row's products over `depth` steps to its sums, up to kRuns runs at a time.
template <int kRuns, class Element>
HWY_INLINE void add_runs(const float* input, Cursor<kRowVectors, Element> cursor,
                         std::int64_t depth, float* sums) {
  while (depth >= (kRuns > 1 ? kRuns * kRunDepth : 1)) {
    const std::int64_t steps = std::min(depth, kRunDepth);
    Tile<kRuns, kRowVectors> tile;
    for (std::int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 4
      for (int run = 0; run < kRuns; ++run) {
        Vector weights[kRowVectors];
        cursor.after(run * kRunDepth + step).load(weights);
        tile.add_product(run, input[run * kRunDepth + step], weights);
      }
    }
    tile.store(sums, /*pitch=*/0, /*add=*/true);
    input += kRuns * steps;
    cursor = cursor.after(kRuns * steps);
    depth -= kRuns * steps;
  }
  if constexpr (kRuns > 1) add_runs<kRuns - 1>(input, cursor, depth, sums);
}

template <class Element>
void multiply_row(const ConstMatrix& row, Block block, bool add, float* sums) {
  if (!add) std::fill_n(sums, kBlockColumns, 0.0F);
  for (std::int64_t column = 0; column < kBlockColumns; column += kRowVectors * kLanes) {
    add_runs<kRowRuns>(static_cast<const float*>(row.data),
                       Cursor<kRowVectors, Element>::at(block, column, 0), row.columns,
                       sums + column);
  }
}

template <int kRows = kStripRows>
void multiply_rows(const ConstMatrix& strip, Block block, bool add, float* sums) {
  if constexpr (kRows > 2) {
    if (strip.rows < kRows) return multiply_rows<kRows - 1>(strip, block, add, sums);
  }
  for (std::int64_t column = 0; column < kBlockColumns; column += kStripVectors * kLanes) {
    // With no depth at all, one empty run still makes zeros.
    for (std::int64_t start = 0; start == 0 || start < strip.columns; start += kRunDepth) {
      const core::Range run{start, std::min(start + kRunDepth, strip.columns)};
      multiply_run<kRows>(strip, block, column, run, add || start > 0, sums);
    }
  }
}

void multiply(const ConstMatrix& strip, Block block, bool add, float* sums) {
  if (strip.rows > 1) return multiply_rows(strip, block, add, sums);
  if (block.dtype == DType::bfloat16) return multiply_row<BFloat16>(strip, block, add, sums);
  multiply_row<float>(strip, block, add, sums);
}

void silu_mul(const float* gate, float* sums, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += kLanes) {
    hn::Store(hn::Mul(silu(kTag, hn::Load(kTag, gate + i)), hn::Load(kTag, sums + i)), kTag,
              sums + i);
  }
}

void activate(Epilogue activation, float* sums, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += kLanes) {
    Vector x = hn::Load(kTag, sums + i);
    if (activation == Epilogue::silu) x = silu(kTag, x);
    if (activation == Epilogue::gelu_erf) x = gelu(kTag, x);
    if (activation == Epilogue::gelu_tanh) x = gelu_tanh(kTag, x);
    hn::Store(x, kTag, sums + i);
  }
}

template <class Element>
void widen_all(const void* source, std::int64_t count, float* HWY_RESTRICT destination) {
  const auto* elements = static_cast<const Element*>(source);
  for (std::int64_t i = 0; i < count; ++i) destination[i] = widen(elements[i]);
}

void to_floats(const void* source, DType dtype, std::int64_t count, float* destination) {
  if (dtype == DType::float32) return widen_all<float>(source, count, destination);
  if (dtype == DType::float16) return widen_all<Float16>(source, count, destination);
  widen_all<BFloat16>(source, count, destination);
}

/// A row of up to kBlockColumns as that many floats: where it lies, or else in `buffer`, whose
/// other values stay as they are.
HWY_INLINE const float* whole_row(const ConstMatrix& matrix, std::int64_t row, float* buffer) {
  const void* source = matrix.at(row, 0);
  if (matrix.dtype == DType::float32 && matrix.columns == kBlockColumns) {
    return static_cast<const float*>(source);
  }
  to_floats(source, matrix.dtype, matrix.columns, buffer);
  return buffer;
}

void add(const ConstMatrix& terms, float* sums) {
  HWY_ALIGN float buffer[kBlockColumns] = {};
  for (std::int64_t row = 0; row < terms.rows; ++row, sums += kBlockColumns) {
    const float* values = whole_row(terms, row, buffer);
    for (std::int64_t i = 0; i < kBlockColumns; i += kLanes) {
      hn::Store(hn::Add(hn::Load(kTag, sums + i), hn::LoadU(kTag, values + i)), kTag, sums + i);
    }
  }
}

void cut(const ConstMatrix& weights, float* panels) {
  const std::int64_t depth = weights.rows;
  HWY_ALIGN float buffer[kBlockColumns] = {};
  for (std::int64_t step = 0; step < depth; ++step) {
    const float* values = whole_row(weights, step, buffer);
    for (std::int64_t i = 0; i < kBlockColumns; i += kLanes) {
      float* line = panels + (i / kPanelColumns * depth + step) * kPanelColumns;
      hn::Store(hn::LoadU(kTag, values + i), kTag, line + i % kPanelColumns);
    }
  }
}

using FourRows = std::array<const float*, 4>;

/// Writes the rows as four adjacent columns of a panel.
HWY_INLINE void transpose_four(const FourRows& rows, std::int64_t depth, float* panel) {
  std::int64_t step = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::Full128<float> four;
  for (; step + 4 <= depth; step += 4) {
    const auto a = hn::LoadU(four, rows[0] + step);
    const auto b = hn::LoadU(four, rows[1] + step);
    const auto c = hn::LoadU(four, rows[2] + step);
    const auto d = hn::LoadU(four, rows[3] + step);
    const auto ac_low = hn::InterleaveLower(four, a, c);
    const auto bd_low = hn::InterleaveLower(four, b, d);
    const auto ac_high = hn::InterleaveUpper(four, a, c);
    const auto bd_high = hn::InterleaveUpper(four, b, d);
    float* line = panel + step * kPanelColumns;
    hn::Store(hn::InterleaveLower(four, ac_low, bd_low), four, line);
    hn::Store(hn::InterleaveUpper(four, ac_low, bd_low), four, line + kPanelColumns);
    hn::Store(hn::InterleaveLower(four, ac_high, bd_high), four, line + 2 * kPanelColumns);
    hn::Store(hn::InterleaveUpper(four, ac_high, bd_high), four, line + 3 * kPanelColumns);
  }
#endif
  for (; step < depth; ++step) {
    for (int row = 0; row < 4; ++row) panel[step * kPanelColumns + row] = rows[row][step];
  }
}

void transpose(const ConstMatrix& weights, float* panels) {
  static constexpr std::array<float, kBlockDepth> kZeros{};
  const std::int64_t depth = weights.columns;
  HWY_ALIGN float widened[4][kBlockDepth];
  const auto as_floats = [&](std::int64_t row) -> const float* {
    if (row >= weights.rows) return kZeros.data();
    const void* source = weights.at(row, 0);
    if (weights.dtype == DType::float32) return static_cast<const float*>(source);
    to_floats(source, weights.dtype, depth, widened[row % 4]);
    return widened[row % 4];
  };
  for (std::int64_t row = 0; row < kBlockColumns; row += 4) {
    transpose_four({as_floats(row), as_floats(row + 1), as_floats(row + 2), as_floats(row + 3)},
                   depth,
                   panels + row / kPanelColumns * depth * kPanelColumns + row % kPanelColumns);
  }
}

template <class Element>
void narrow_all(const float* sums, const Matrix& out) {
  const std::int64_t columns = out.columns;
  for (std::int64_t row = 0; row < out.rows; ++row, sums += kBlockColumns) {
    auto* elements = static_cast<Element*>(out.at(row, 0));
    for (std::int64_t i = 0; i < columns; ++i) elements[i] = narrow<Element>(sums[i]);
  }
}

void store(const float* sums, const Matrix& out) {
  if (out.dtype == DType::float32) return narrow_all<float>(sums, out);
  if (out.dtype == DType::float16) return narrow_all<Float16>(sums, out);
  narrow_all<BFloat16>(sums, out);
}

const Kernels* target_kernels() {
  static const Kernels table{hwy::TargetName(HWY_TARGET),
                             multiply,
                             silu_mul,
                             activate,
                             add,
                             transpose,
                             cut,
                             to_floats,
                             store};
  return &table;
}

}  // namespace
}  // namespace griffin::nn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace griffin::nn::cpu {

HWY_EXPORT(target_kernels);

const Kernels& kernels() { return *HWY_DYNAMIC_DISPATCH(target_kernels)(); }

}  // namespace griffin::nn::cpu
#endif
