/// Decoding: vectors run along the head, and a float32 cache is read where it lies. Highway
/// includes this again for each instruction set.
#if defined(GRIFFIN_ATTEND_DECODE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIFFIN_ATTEND_DECODE_INL_H
#undef GRIFFIN_ATTEND_DECODE_INL_H
#else
#define GRIFFIN_ATTEND_DECODE_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <span>

#include "nn/attention/cpu/fetch-inl.h"
#include "nn/attention/cpu/rows.h"
#include "nn/common/cpu/interrupts.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::attend::HWY_NAMESPACE {

struct FloatRows {
  const float* data;
  std::int64_t pitch;
};

/// Afterwards the addresses are those of float32 rows of whole vectors.
inline void make_floats(const Source& source, std::span<const std::byte*> rows, float* buffer,
                        std::int64_t pitch) {
  if (source.dtype == DType::float32 && source.size % kLanes == 0) return;
  fetch(source, rows, buffer, pitch);
  for (const std::byte*& row : rows) {
    row = reinterpret_cast<const std::byte*>(buffer);
    buffer += pitch;
  }
}

/// One key's scores with kRows queries.
template <int kRows>
HWY_INLINE void score_key(const float* key, FloatRows queries, int head_dim, float* scores) {
  Vector acc[kRows];
  for (Vector& sum : acc) sum = hn::Zero(kTag);
  for (std::int64_t i = 0; i < head_dim; i += kLanes) {
    const Vector right = hn::LoadU(kTag, key + i);
    for (int row = 0; row < kRows; ++row) {
      acc[row] =
          hn::MulAdd(hn::Load(kTag, queries.data + row * queries.pitch + i), right, acc[row]);
    }
  }
  for (std::int64_t row = 0; row < kRows; ++row) {
    scores[row * kDecodingKeys] = hn::GetLane(hn::SumOfLanes(kTag, acc[row]));
  }
}

/// One key's scores with all the queries, four at a time while there are that many.
HWY_INLINE void score_rows(const float* key, FloatRows queries, std::int64_t rows, int head_dim,
                           float* scores) {
  for (std::int64_t row = 0; row < rows;) {
    const FloatRows rest{queries.data + row * queries.pitch, queries.pitch};
    const bool has_four = row + 4 <= rows;
    if (has_four) score_key<4>(key, rest, head_dim, scores + row * kDecodingKeys);
    if (!has_four) score_key<1>(key, rest, head_dim, scores + row * kDecodingKeys);
    row += has_four ? 4 : 1;
  }
}

/// Turns a row's scores into weights, and returns what brings its earlier accumulators to the new
/// maximum.
inline float weigh_row(float* scores, float& maximum, float& total) {
  Vector largest = hn::Set(kTag, maximum);
  for (int i = 0; i < kDecodingKeys; i += kLanes)
    largest = hn::Max(largest, hn::Load(kTag, scores + i));
  largest = hn::MaxOfLanes(kTag, largest);
  Vector sum = hn::Zero(kTag);
  for (int i = 0; i < kDecodingKeys; i += kLanes) {
    const Vector weights = exponential(hn::Sub(hn::Load(kTag, scores + i), largest));
    hn::Store(weights, kTag, scores + i);
    sum = hn::Add(sum, weights);
  }
  const float factor = hn::GetLane(exponential(hn::Sub(hn::Set(kTag, maximum), largest)));
  maximum = hn::GetLane(largest);
  total = total * factor + hn::GetLane(hn::SumOfLanes(kTag, sum));
  return factor;
}

/// accumulators = factor·accumulators + weights·values, over `vectors` vectors of a row, kCount at
/// a time.
template <int kCount = 8>
void add_values(const float* weights, std::span<const std::byte*> values, std::int64_t vectors,
                float factor, float* acc, std::int64_t column = 0) {
  for (; vectors >= kCount; vectors -= kCount) {
    Vector added[kCount];
    for (Vector& sum : added) sum = hn::Zero(kTag);
    for (std::int64_t key = 0; key < std::ssize(values); ++key) {
      if (weights[key] == 0) continue;  // A hidden value may hold NaN.
      const Vector weight = hn::Set(kTag, weights[key]);
      const float* value = reinterpret_cast<const float*>(values[key]) + column;
      for (int v = 0; v < kCount; ++v) {
        added[v] = hn::MulAdd(weight, hn::LoadU(kTag, value + v * kLanes), added[v]);
      }
    }
#pragma GCC unroll 8
    for (int v = 0; v < kCount; ++v, acc += kLanes) {
      hn::Store(hn::MulAdd(hn::Set(kTag, factor), hn::Load(kTag, acc), added[v]), kTag, acc);
    }
    column += kCount * kLanes;
  }
  if constexpr (kCount > 1) {
    if (vectors > 0) add_values<kCount / 2>(weights, values, vectors, factor, acc, column);
  }
}

HWY_INLINE void prefetch_row(const std::byte* row, std::int64_t bytes) {
  for (std::int64_t i = 0; i < bytes; i += kLineFloats * sizeof(float))
    __builtin_prefetch(row + i, 0, 2);
}

inline void decode(const Problem& problem, const Task& task, const Buffers& buffers) {
  const Shape& shape = problem.shape;
  const std::int64_t pitch = buffers.pitch;
  const std::int64_t key_bytes = shape.head_dim * element_size(shape.dtype);
  const std::int64_t value_bytes = shape.value_dim * element_size(shape.dtype);
  init_accumulators(buffers, task.rows);
  std::fill_n(buffers.queries, task.rows * pitch, 0.0F);
  for (int row = 0; row < task.rows; ++row) {
    read_query(problem, task.place(problem, row), buffers.queries + row * pitch);
  }
  cpu::InterruptPacer pacer;
  for (std::int64_t first_key = task.keys.begin; first_key < task.keys.end;
       first_key += kDecodingKeys) {
    pacer.add_work(task.rows * pitch * kDecodingKeys);
    Addresses<2 * kDecodingKeys> key_rows;
    Addresses<kDecodingKeys> value_rows;
    const std::span keys = locate(problem, task, problem.k, first_key, key_rows);
    const std::span values = locate(problem, task, problem.v, first_key, value_rows);
    const std::int64_t count = std::ssize(values);
    make_floats(keys_of(problem), keys.first(count), buffers.keys, pitch);
    for (std::int64_t key = 0; key < count; ++key) {
      // The processor's own prefetching stops at each page, and idles while the accumulators are
      // taken.
      prefetch_row(values[key], value_bytes);
      if (kDecodingKeys + key < std::ssize(keys))
        prefetch_row(keys[kDecodingKeys + key], key_bytes);
      score_rows(reinterpret_cast<const float*>(keys[key]), {buffers.queries, pitch}, task.rows,
                 shape.head_dim, buffers.scores + key);
    }
    make_floats(values_of(problem), values, buffers.values, pitch);
    for (int row = 0; row < task.rows; ++row) {
      float* scores = buffers.scores + std::int64_t{row} * kDecodingKeys;
      std::array<bool, kDecodingKeys> seen{};
      if (problem.softcap > 0) cap_scores(scores, count, problem.softcap);
      std::fill(scores + count, scores + kDecodingKeys, kHiddenScore);
      hide_keys(problem, task.position(problem, row), task.sequence, {first_key, first_key + count},
                scores, 1, seen.data());
      const float factor = weigh_row(scores, buffers.maxima[row], buffers.totals[row]);
      add_values(scores, values, core::ceil_div(shape.value_dim, kLanes), factor,
                 buffers.acc + row * pitch);
    }
  }
}

}  // namespace griffin::nn::attend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
