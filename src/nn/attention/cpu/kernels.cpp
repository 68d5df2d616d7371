// FlashAttention-2 (Dao, 2023) on the CPU, in Highway and float32. A task is a tile of the rows
// that share a KV head. Its thread passes blocks of keys by it, with an online softmax. It
// starts and stops at the edges of the tile's window.
//
// `prefill` runs its vectors along the rows, and `decode` along head_dim. Decoding may also split
// the keys among tasks, as Flash-Decoding does; backend.cpp then merges them.
#include "nn/attention/cpu/kernels.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "core/dtype.h"
#include "core/float16.h"
#include "core/simd_targets.h"
#include "nn/attention/cpu/rows.h"
#include "nn/common/cpu/interrupts.h"

// Highway compiles the rest of this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/attention/cpu/kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::attend::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, kLineFloats>;
using Vector = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr std::int64_t kLanes = hn::MaxLanes(kTag);

/// A panel is this many vectors wide: four where there are 32 registers.
constexpr int kVectors = HWY_ARCH_ARM_A64 || kLanes == 16 ? 4 : 2;
constexpr int kPanel = kVectors * kLanes;
constexpr int kStripRows = 6;

/// The maximum of a row with no scores yet. It is finite, so that hidden scores get no NaN from it.
constexpr float kLowest = std::numeric_limits<float>::lowest();

/// e^x for x up to 0, within 3 units in the last place. It is zero below -80, which keeps denormals
/// out of the products.
HWY_INLINE Vector exponential(Vector x) {
  const Vector log2_e = hn::Set(kTag, 1.44269504F);
  // Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits.
  const Vector shift = hn::Set(kTag, 0x1.8p23F + 127);
  const Vector shifted = hn::MulAdd(x, log2_e, shift);
  const Vector fraction = hn::MulSub(x, log2_e, hn::Sub(shifted, shift));
  Vector power = hn::Set(kTag, 1.5403530e-4F);
  for (const float term :
       {1.3333558e-3F, 9.6181291e-3F, 5.5504109e-2F, 0.24022651F, 0.69314718F, 1.0F}) {
    power = hn::MulAdd(power, fraction, hn::Set(kTag, term));
  }
  const hn::RebindToUnsigned<Tag> bits;
  const Vector whole = hn::BitCast(kTag, hn::ShiftLeft<23>(hn::BitCast(bits, shifted)));
  return hn::IfThenZeroElse(hn::Lt(x, hn::Set(kTag, -80.0F)), hn::Mul(power, whole));
}

/// Turns each score s, in whole vectors, into softcap·tanh(s / softcap).
void cap_scores(float* scores, std::int64_t count, float softcap) {
  const Vector one = hn::Set(kTag, 1.0F);
  const Vector cap = hn::Set(kTag, softcap);
  const Vector inverse = hn::Set(kTag, std::min(1 / softcap, std::numeric_limits<float>::max()));
  for (std::int64_t i = 0; i < count; i += kLanes) {
    const Vector score = hn::Load(kTag, scores + i);
    const Vector x = hn::Abs(hn::Mul(score, inverse));
    const Vector decay = exponential(hn::Mul(x, hn::Set(kTag, -2.0F)));
    const Vector far = hn::Mul(cap, hn::Div(hn::Sub(one, decay), hn::Add(one, decay)));
    // Near zero that difference cancels, and a large cap would magnify its error. There
    // tanh(x) / x is the polynomial of Cephes' tanhf.
    const Vector square = hn::Mul(x, x);
    Vector ratio = hn::Set(kTag, -5.7049887e-3F);
    for (const float term : {2.0639089e-2F, -5.3739716e-2F, 0.13331442F, -0.33333282F, 1.0F}) {
      ratio = hn::MulAdd(ratio, square, hn::Set(kTag, term));
    }
    hn::Store(hn::IfThenElse(hn::Lt(x, hn::Set(kTag, 0.625F)), hn::Mul(score, ratio),
                             hn::CopySign(far, score)),
              kTag, scores + i);
  }
}

template <class Element>
HWY_INLINE void widen_row(const std::byte* source, int head_dim, float* HWY_RESTRICT row) {
  const auto* elements = reinterpret_cast<const Element*>(source);
  int i = 0;
  if constexpr (std::is_same_v<Element, float>) {
    for (; i + kLanes <= head_dim; i += kLanes)
      hn::Store(hn::LoadU(kTag, elements + i), kTag, row + i);
  }
  for (; i < head_dim; ++i) row[i] = core::widen(elements[i]);
}

/// The keys or the values.
struct Source {
  InputRows rows;
  DType dtype;
  int size;  ///< Of a row.
};

Source keys_of(const Problem& problem) {
  return {problem.k, problem.shape.dtype, problem.shape.head_dim};
}

Source values_of(const Problem& problem) {
  return {problem.v, problem.shape.dtype, problem.shape.value_dim};
}

/// The addresses of the keys or values of one step, which a paged cache scatters.
template <int kCount>
using Addresses = std::array<const std::byte*, kCount>;

/// Finds the task's rows from `first_key` on, and returns those that it found.
std::span<const std::byte*> locate(const Problem& problem, const Task& task, const InputRows& rows,
                                   std::int64_t first_key, std::span<const std::byte*> addresses) {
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

/// Copies keys or values into float32 rows, padded with zeros to whole vectors.
void fetch(const Source& source, std::span<const std::byte*> from, float* rows,
           std::int64_t pitch) {
  core::dispatch(kOperation, core::kFloatTypes, source.dtype, [&]<DType kType>(core::Tag<kType>) {
    widen_rows<core::HostElement<kType>>(from, source.size, rows, pitch);
  });
}

// In prefill, queries, scores and accumulators are kept transposed, in panels of kPanel rows. So
// keys and values need no transposing, and the softmax needs no sums across a vector.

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
HWY_NOINLINE void multiply(Scalars left, std::int64_t rows, const float* panel, std::int64_t depth,
                           const float* factors, float* result) {
  for (; rows >= kStripRows - 1; rows -= kStripRows) {
    multiply_strip<kStripRows>(left, panel, depth, factors, result);
    left.data += kStripRows * left.row_step;
    result += std::int64_t{kStripRows} * kPanel;
  }
  if (rows > 2) return multiply_strip<4>(left, panel, depth, factors, result);
  if (rows > 0) multiply_strip<2>(left, panel, depth, factors, result);
}

/// Turns a panel's scores into weights. `factors` will bring earlier accumulators to the new
/// maxima.
void weigh_panel(float* scores, std::int64_t keys, float* maxima, float* totals, float* factors) {
  Vector largest[kVectors];
  for (int v = 0; v < kVectors; ++v) largest[v] = hn::Load(kTag, maxima + v * kLanes);
  for (std::int64_t key = 0; key < keys; ++key) {
    for (int v = 0; v < kVectors; ++v) {
      largest[v] = hn::Max(largest[v], hn::Load(kTag, scores + key * kPanel + v * kLanes));
    }
  }
  for (int v = 0; v < kVectors; ++v) {
    const std::int64_t at = v * kLanes;
    const Vector maximum = largest[v];
    Vector total = hn::Zero(kTag);
    for (float* score = scores + at; score < scores + keys * kPanel; score += kPanel) {
      const Vector weight = exponential(hn::Sub(hn::Load(kTag, score), maximum));
      hn::Store(weight, kTag, score);
      total = hn::Add(total, weight);
    }
    const Vector factor = exponential(hn::Sub(hn::Load(kTag, maxima + at), maximum));
    hn::Store(factor, kTag, factors + at);
    hn::Store(maximum, kTag, maxima + at);
    hn::Store(hn::MulAdd(hn::Load(kTag, totals + at), factor, total), kTag, totals + at);
  }
}

/// Takes one panel through the fetched block of keys. `hid_values` says whether a panel has
/// cleared some of the fetched values.
void attend_panel(const Problem& problem, const Task& task, const Buffers& buffers, int first_row,
                  core::Range block, bool& hid_values) {
  const int value_dim = problem.shape.value_dim;
  const int rows = std::min(kPanel, task.rows - first_row);
  const int first_query = task.position(problem, first_row).index;
  const int last_query = task.position(problem, first_row + rows - 1).index;
  const core::Range keys{
      std::max<std::int64_t>(block.begin, problem.key_begin(first_query, task.sequence)),
      std::min<std::int64_t>(block.end, problem.key_end(last_query, task.sequence))};
  if (keys.size() <= 0) return;
  const std::int64_t skipped = (keys.begin - block.begin) * buffers.pitch;
  float* values = buffers.values + skipped;
  multiply({buffers.keys + skipped, buffers.pitch, 1}, keys.size(),
           buffers.queries + first_row * buffers.pitch, problem.shape.head_dim, nullptr,
           buffers.scores);
  if (problem.softcap > 0) cap_scores(buffers.scores, keys.size() * kPanel, problem.softcap);

  std::array<bool, kPrefillKeys> seen{};
  if (problem.mask.exists() || problem.key_begin(last_query, task.sequence) > keys.begin ||
      problem.key_end(first_query, task.sequence) < keys.end) {
    for (int row = 0; row < rows; ++row) {
      hide_keys(problem, task.position(problem, first_row + row), task.sequence, keys,
                buffers.scores + row, kPanel, seen.data());
    }
  }
  // A weight of zero would not keep a NaN in a hidden value out of the accumulators.
  for (std::int64_t key = 0; problem.mask.exists() && key < keys.size(); ++key) {
    if (!seen[key]) {
      std::fill_n(values + key * buffers.pitch, value_dim, 0.0F);
      hid_values = true;
    }
  }

  HWY_ALIGN float factors[kPanel];
  weigh_panel(buffers.scores, keys.size(), buffers.maxima + first_row, buffers.totals + first_row,
              factors);
  multiply({values, 1, buffers.pitch}, value_dim, buffers.scores, keys.size(), factors,
           buffers.acc + first_row * buffers.pitch);
}

void init_accumulators(const Buffers& buffers, std::int64_t rows) {
  std::fill_n(buffers.acc, rows * buffers.pitch, 0.0F);
  std::fill_n(buffers.maxima, rows, kLowest);
  std::fill_n(buffers.totals, rows, 0.0F);
}

void prefill(const Problem& problem, const Task& task, const Buffers& buffers) {
  const auto offset_of = [&](int row) {
    return row / kPanel * kPanel * buffers.pitch + row % kPanel;
  };
  const std::int64_t whole_rows = core::round_up(task.rows, kPanel);
  init_accumulators(buffers, whole_rows);
  std::fill_n(buffers.queries + (whole_rows - kPanel) * buffers.pitch, kPanel * buffers.pitch,
              0.0F);
  for (int row = 0; row < task.rows; ++row) {
    read_query(problem, task.place(problem, row), buffers.queries + offset_of(row), kPanel);
  }
  cpu::InterruptPacer pacer;
  for (std::int64_t first_key = task.keys.begin; first_key < task.keys.end;
       first_key += kPrefillKeys) {
    pacer.add_work(whole_rows * kPrefillKeys * problem.shape.head_dim);
    const core::Range keys{first_key, std::min(first_key + kPrefillKeys, task.keys.end)};
    Addresses<kPrefillKeys> rows;
    fetch(keys_of(problem), locate(problem, task, problem.k, first_key, rows), buffers.keys,
          buffers.pitch);
    bool needs_values = true;
    for (int row = 0; row < task.rows; row += kPanel) {
      if (std::exchange(needs_values, false)) {
        fetch(values_of(problem), locate(problem, task, problem.v, first_key, rows), buffers.values,
              buffers.pitch);
      }
      attend_panel(problem, task, buffers, row, keys, needs_values);
    }
  }
  for (int row = 0; row < task.rows; ++row) {
    write_result(problem, task.place(problem, row), buffers.acc + offset_of(row), kPanel,
                 buffers.totals[row]);
  }
}

// In decoding, vectors run along the head, and a float32 cache is read where it lies.

struct FloatRows {
  const float* data;
  std::int64_t pitch;
};

/// Afterwards the addresses are those of float32 rows of whole vectors.
void make_floats(const Source& source, std::span<const std::byte*> rows, float* buffer,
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
float weigh_row(float* scores, float& maximum, float& total) {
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

void decode(const Problem& problem, const Task& task, const Buffers& buffers) {
  const Shape& shape = problem.shape;
  const std::int64_t pitch = buffers.pitch;
  const std::int64_t key_bytes = shape.head_dim * element_size(shape.dtype);
  const std::int64_t value_bytes = shape.value_dim * element_size(shape.dtype);
  init_accumulators(buffers, task.rows);
  std::fill_n(buffers.queries, task.rows * pitch, 0.0F);
  for (int row = 0; row < task.rows; ++row) {
    read_query(problem, task.place(problem, row), buffers.queries + row * pitch, 1);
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

const CpuKernels* target_kernels() {
  static const CpuKernels table{hwy::TargetName(HWY_TARGET), prefill, decode};
  return &table;
}

}  // namespace
}  // namespace griffin::nn::attend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace griffin::nn::attend {

HWY_EXPORT(target_kernels);

const CpuKernels& cpu_kernels() { return *HWY_DYNAMIC_DISPATCH(target_kernels)(); }

}  // namespace griffin::nn::attend
#endif
