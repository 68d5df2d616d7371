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

/// Vectors of sums for each row of a strip: four where there are 32 registers. A lone row waits for
/// memory, which delivers several panels at once a third faster than one.
constexpr int vectors_for(int rows) {
  if (rows == 1) return std::min<int>(kBlockColumns / kLanes, 8);
  return HWY_ARCH_ARM_A64 || kLanes == 16 ? 4 : 2;
}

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

/// The sums of kRows rows by kVectors vectors, from `column` of the block on, over a run of depth.
template <int kRows, int kVectors, class Element>
HWY_INLINE void multiply_tile(const ConstMatrix& strip, Block block, std::int64_t column,
                              core::Range run, bool add, float* sums) {
  const float* input = static_cast<const float*>(strip.data) + run.begin;
  const std::int64_t pitch = strip.pitch;
  const Element* panel = static_cast<const Element*>(block.data) +
                         column / kPanelColumns * block.stride + run.begin * kPanelColumns +
                         column % kPanelColumns;
  constexpr std::int64_t kAhead = kPrefetchSteps * kPanelColumns * sizeof(float) / sizeof(Element);
  Vector tile[kRows][kVectors];
  for (auto& row : tile) {
    for (Vector& sum : row) sum = hn::Zero(kTag);
  }

#pragma GCC unroll 4
  for (const float* end = input + run.size(); input != end; ++input, panel += kPanelColumns) {
    for (int i = 0; i < kVectors * kLanes / kPanelColumns; ++i) {
      __builtin_prefetch(panel + i * block.stride + kAhead);
    }
    Vector weights[kVectors];
    for (int v = 0; v < kVectors; ++v) {
      const std::int64_t at = v * kLanes;
      weights[v] = load_weights(panel + at / kPanelColumns * block.stride + at % kPanelColumns);
    }
    for (int row = 0; row < kRows; ++row) {
      const Vector value = hn::Set(kTag, input[row * pitch]);
      for (int v = 0; v < kVectors; ++v) tile[row][v] = hn::MulAdd(value, weights[v], tile[row][v]);
    }
  }

#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      float* sum = sums + row * kBlockColumns + column + v * kLanes;
      hn::Store(add ? hn::Add(tile[row][v], hn::Load(kTag, sum)) : tile[row][v], kTag, sum);
    }
  }
}

template <int kRows = kStripRows, class Element = float>
void multiply(const ConstMatrix& strip, Block block, bool add, float* sums) {
  if constexpr (kRows > 1) {
    if (block.dtype == DType::bfloat16) return multiply<1, BFloat16>(strip, block, add, sums);
    if (strip.rows < kRows) return multiply<kRows - 1>(strip, block, add, sums);
  }
  constexpr int kVectors = vectors_for(kRows);
  for (std::int64_t column = 0; column < kBlockColumns; column += kVectors * kLanes) {
    // With no depth at all, one empty run still makes zeros.
    for (std::int64_t start = 0; start == 0 || start < strip.columns; start += kRunDepth) {
      const core::Range run{start, std::min(start + kRunDepth, strip.columns)};
      multiply_tile<kRows, kVectors, Element>(strip, block, column, run, add || start > 0, sums);
    }
  }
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
