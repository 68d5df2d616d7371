/// Prefill's two products in float32. Highway includes this again for each instruction set.
#if defined(GRIFFIN_ATTEND_FMA_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIFFIN_ATTEND_FMA_PRODUCTS_INL_H
#undef GRIFFIN_ATTEND_FMA_PRODUCTS_INL_H
#else
#define GRIFFIN_ATTEND_FMA_PRODUCTS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <span>

#include "nn/attention/cpu/fetch-inl.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::attend::HWY_NAMESPACE {

/// A panel is this many vectors wide: four where there are 32 registers.
inline constexpr int kVectors = HWY_ARCH_ARM_A64 || kLanes == 16 ? 4 : 2;
inline constexpr int kPanel = kVectors * kLanes;
inline constexpr int kStripRows = 6;

/// The matrix whose elements a product broadcasts.
struct Scalars {
  const float* data;
  std::int64_t row_step;
  std::int64_t depth_step;
};

/// result = left·panel, for kRows rows, plus the old result times `factors` if there are any.
template <int kRows>
HWY_INLINE void multiply_strip(Scalars left, const float* panel, std::int64_t depth,
                               const float* factors, float* result) {
  Vector tile[kRows][kVectors];
  for (auto& row : tile) {
    for (Vector& sum : row) sum = hn::Zero(kTag);
  }
#pragma GCC unroll 2
  for (const float* end = panel + depth * kPanel; panel != end; panel += kPanel) {
    Vector right[kVectors];
    for (int v = 0; v < kVectors; ++v) right[v] = hn::Load(kTag, panel + v * kLanes);
    for (int row = 0; row < kRows; ++row) {
      const Vector value = hn::Set(kTag, left.data[row * left.row_step]);
      for (int v = 0; v < kVectors; ++v) tile[row][v] = hn::MulAdd(value, right[v], tile[row][v]);
    }
    left.data += left.depth_step;
  }
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      float* sum = result + row * kPanel + v * kLanes;
      Vector value = tile[row][v];
      if (factors != nullptr) {
        value = hn::MulAdd(hn::Load(kTag, sum), hn::Load(kTag, factors + v * kLanes), value);
      }
      hn::Store(value, kTag, sum);
    }
  }
}

/// Rows are rounded up to an even number, for which every buffer has room.
inline HWY_NOINLINE void multiply(Scalars left, std::int64_t rows, const float* panel,
                                  std::int64_t depth, const float* factors, float* result) {
  for (; rows >= kStripRows - 1; rows -= kStripRows) {
    multiply_strip<kStripRows>(left, panel, depth, factors, result);
    left.data += kStripRows * left.row_step;
    result += std::int64_t{kStripRows} * kPanel;
  }
  if (rows > 2) return multiply_strip<4>(left, panel, depth, factors, result);
  if (rows > 0) multiply_strip<2>(left, panel, depth, factors, result);
}

/// Sets `to[j][i]` to `from[i][j] * factor`, in whole squares of vectors.
inline HWY_NOINLINE void transpose(const float* from, std::int64_t from_pitch, std::int64_t rows,
                                   std::int64_t columns, float factor, float* to,
                                   std::int64_t to_pitch) {
  for (std::int64_t top = 0; top < rows; top += kLanes) {
    for (std::int64_t left = 0; left < columns; left += kLanes) {
      simd::Square square;
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i)
        square[i] = hn::Load(kTag, from + (top + i) * from_pitch + left);
      simd::transpose_square(square);
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) {
        hn::Store(hn::Mul(square[i], hn::Set(kTag, factor)), kTag,
                  to + (left + i) * to_pitch + top);
      }
    }
  }
}

/// What prefill-inl.h asks of a way to multiply. Keys are counted from the start of their block.
struct FmaProducts {
  static constexpr int kPanelRows = kPanel;

  const Problem& problem;
  const Buffers& buffers;

  void fetch_queries(std::span<const std::byte*> rows, float* panel) const {
    const std::int64_t pitch = buffers.pitch;
    fetch({problem.q, problem.shape.dtype, problem.shape.head_dim}, rows, buffers.keys, pitch);
    std::fill(buffers.keys + std::ssize(rows) * pitch, buffers.keys + kPanel * pitch, 0.0F);
    transpose(buffers.keys, pitch, kPanel, problem.shape.head_dim, problem.scale, panel, kPanel);
  }

  void fetch_keys(std::span<const std::byte*> rows) const {
    fetch(keys_of(problem), rows, buffers.keys, buffers.pitch);
  }

  void fetch_values(std::span<const std::byte*> rows) const {
    fetch(values_of(problem), rows, buffers.values, buffers.pitch);
  }

  /// The keys to take so as to cover `needed`.
  static core::Range cover(core::Range needed) { return needed; }

  /// Leaves the scaled scores in their buffer.
  void score(const float* queries, core::Range keys) const {
    multiply({buffers.keys + keys.begin * buffers.pitch, buffers.pitch, 1}, keys.size(), queries,
             problem.shape.head_dim, nullptr, buffers.scores);
  }

  /// acc = factors·acc + weights·values, where the weights have replaced the scores.
  void accumulate(core::Range keys, const float* factors, float* acc) const {
    multiply({buffers.values + keys.begin * buffers.pitch, 1, buffers.pitch},
             problem.shape.value_dim, buffers.scores, keys.size(), factors, acc);
  }
};

}  // namespace griffin::nn::attend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
