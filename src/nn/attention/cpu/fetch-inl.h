/// Finding rows and widening them to float32. Highway includes this again for each instruction set.
#if defined(GRIFFIN_ATTEND_FETCH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIFFIN_ATTEND_FETCH_INL_H
#undef GRIFFIN_ATTEND_FETCH_INL_H
#else
#define GRIFFIN_ATTEND_FETCH_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <span>

#include "core/dtype.h"
#include "nn/attention/cpu/softmax-inl.h"
#include "nn/common/cpu/widen-inl.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::attend::HWY_NAMESPACE {

template <class Element>
HWY_INLINE void widen_row(const std::byte* source, int head_dim, float* HWY_RESTRICT row) {
  const auto* elements = reinterpret_cast<const Element*>(source);
  int i = 0;
  for (; i + kLanes <= head_dim; i += kLanes)
    hn::Store(simd::load_widened(kTag, elements + i), kTag, row + i);
  for (; i < head_dim; ++i) row[i] = core::widen(elements[i]);
}

/// The queries, the keys or the values.
struct Source {
  InputRows rows;
  DType dtype;
  int size;  ///< Of a row.
};

inline Source keys_of(const Problem& problem) {
  return {problem.k, problem.shape.dtype, problem.shape.head_dim};
}

inline Source values_of(const Problem& problem) {
  return {problem.v, problem.shape.dtype, problem.shape.value_dim};
}

/// The addresses of the keys or values of one step, which a paged cache scatters.
template <int kCount>
using Addresses = std::array<const std::byte*, kCount>;

/// Finds the task's rows from `first_key` on, and returns those that it found.
inline std::span<const std::byte*> locate(const Problem& problem, const Task& task,
                                          const InputRows& rows, std::int64_t first_key,
                                          std::span<const std::byte*> addresses) {
  const auto count = static_cast<int>(
      std::clamp<std::int64_t>(task.keys.end - first_key, 0, std::ssize(addresses)));
  if (count == 0) return {};
  Position at = problem.key_row(task.sequence, task.kv_head, static_cast<int>(first_key));
  const int block_size = problem.is_paged() ? problem.table.block_size : kMostRows;
  int column = static_cast<int>(first_key) / block_size;
  for (int i = 0; i < count; ++i, ++at.index) {
    if (at.index == block_size)
      at = {problem.table.block(task.sequence.batch, ++column), at.head, 0};
    addresses[i] = rows[at];
  }
  return addresses.first(count);
}

template <class Element>
void widen_rows(std::span<const std::byte*> from, int head_dim, float* rows, std::int64_t pitch) {
  for (const std::byte* row : from) {
    if (head_dim % kLanes != 0) hn::Store(hn::Zero(kTag), kTag, rows + head_dim / kLanes * kLanes);
    widen_row<Element>(row, head_dim, rows);
    rows += pitch;
  }
}

/// Copies rows into float32 rows, padded with zeros to whole vectors.
inline void fetch(const Source& source, std::span<const std::byte*> from, float* rows,
                  std::int64_t pitch) {
  core::dispatch(kOperation, core::kFloatTypes, source.dtype, [&]<DType kType>(core::Tag<kType>) {
    widen_rows<core::HostElement<kType>>(from, source.size, rows, pitch);
  });
}

}  // namespace griffin::nn::attend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
