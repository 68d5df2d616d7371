/// Prefill. Queries, scores and accumulators are kept transposed, in panels of rows. So keys need
/// no transposing, and the softmax needs no sums across a vector. Highway includes this again for
/// each instruction set.
#if defined(GRIFFIN_ATTEND_PREFILL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIFFIN_ATTEND_PREFILL_INL_H
#undef GRIFFIN_ATTEND_PREFILL_INL_H
#else
#define GRIFFIN_ATTEND_PREFILL_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <utility>

#include "nn/attention/cpu/fma_products-inl.h"
#include "nn/attention/cpu/pair_products-inl.h"
#include "nn/attention/cpu/rows.h"
#include "nn/common/cpu/convert.h"
#include "nn/common/cpu/interrupts.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::attend::HWY_NAMESPACE {

/// Turns a panel's scores into weights. `factors` will bring earlier accumulators to the new
/// maxima.
template <int kRows>
void weigh_panel(float* scores, std::int64_t keys, float* maxima, float* totals, float* factors) {
  constexpr int kCount = kRows / kLanes;
  Vector largest[kCount];
  for (int v = 0; v < kCount; ++v) largest[v] = hn::Load(kTag, maxima + v * kLanes);
  for (std::int64_t key = 0; key < keys; ++key) {
    for (int v = 0; v < kCount; ++v) {
      largest[v] = hn::Max(largest[v], hn::Load(kTag, scores + key * kRows + v * kLanes));
    }
  }
  for (int v = 0; v < kCount; ++v) {
    const std::int64_t at = v * kLanes;
    const Vector maximum = largest[v];
    Vector total = hn::Zero(kTag);
    for (float* score = scores + at; score < scores + keys * kRows; score += kRows) {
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

/// Hides the keys that are outside each row's window. `rows` of the task fill a panel of `width`.
inline void hide_outside_windows(const Problem& problem, const Task& task, core::Range rows,
                                 core::Range keys, int width, float* scores) {
  HWY_ALIGN float begins[kWidestPanel] = {};
  HWY_ALIGN float ends[kWidestPanel] = {};
  for (int i = 0; i < rows.size(); ++i) {
    const int query = task.position(problem, static_cast<int>(rows.begin) + i).index;
    // Rounding can touch only those that are far outside the block.
    begins[i] = static_cast<float>(problem.key_begin(query, task.sequence) - keys.begin);
    ends[i] = static_cast<float>(problem.key_end(query, task.sequence) - keys.begin);
  }
  for (std::int64_t lane = 0; lane < rows.size(); lane += kLanes) {
    const Vector begin = hn::Load(kTag, begins + lane);
    const Vector end = hn::Load(kTag, ends + lane);
    Vector key = hn::Zero(kTag);
    for (float* score = scores + lane; score < scores + keys.size() * width; score += width) {
      const auto is_seen = hn::And(hn::Le(begin, key), hn::Lt(key, end));
      hn::Store(hn::IfThenElse(is_seen, hn::Load(kTag, score), hn::Set(kTag, kHiddenScore)), kTag,
                score);
      key = hn::Add(key, hn::Set(kTag, 1.0F));
    }
  }
}

/// The same with a mask. A weight of zero would not keep a NaN out of the accumulators, so it
/// clears the float32 `values` that no row sees, and returns whether there were any.
inline bool apply_mask(const Problem& problem, const Task& task, core::Range rows, core::Range keys,
                       int width, const Buffers& buffers, float* values) {
  std::array<bool, kPrefillKeys> seen{};
  for (int i = 0; i < rows.size(); ++i) {
    hide_keys(problem, task.position(problem, static_cast<int>(rows.begin) + i), task.sequence,
              keys, buffers.scores + i, width, seen.data());
  }
  bool has_cleared = false;
  for (std::int64_t key = 0; key < keys.size(); ++key) {
    if (seen[key]) continue;
    std::fill_n(values + key * buffers.pitch, problem.shape.value_dim, 0.0F);
    has_cleared = true;
  }
  return has_cleared;
}

/// Takes one panel through the fetched block of keys. Returns whether it cleared any values.
template <class Products>
bool attend_panel(const Problem& problem, const Task& task, const Buffers& buffers,
                  const Products& products, int first_row, core::Range block) {
  constexpr int kRows = Products::kPanelRows;
  const int end_row = std::min(first_row + kRows, task.rows);
  const int first_query = task.position(problem, first_row).index;
  const int last_query = task.position(problem, end_row - 1).index;
  const core::Range needed{
      std::max<std::int64_t>(problem.key_begin(first_query, task.sequence) - block.begin, 0),
      std::min<std::int64_t>(problem.key_end(last_query, task.sequence), block.end) - block.begin};
  if (needed.size() <= 0) return false;
  const core::Range taken = Products::cover(needed);
  const core::Range keys{block.begin + taken.begin, block.begin + taken.end};
  products.score(buffers.queries + first_row * buffers.pitch, taken);
  if (problem.softcap > 0) cap_scores(buffers.scores, keys.size() * kRows, problem.softcap);

  bool has_cleared = false;
  if (problem.mask.exists()) {
    has_cleared = apply_mask(problem, task, {first_row, end_row}, keys, kRows, buffers,
                             buffers.values + taken.begin * buffers.pitch);
  } else if (problem.key_begin(last_query, task.sequence) > keys.begin ||
             problem.key_end(first_query, task.sequence) < keys.end) {
    hide_outside_windows(problem, task, {first_row, end_row}, keys, kRows, buffers.scores);
  }

  HWY_ALIGN float factors[kRows];
  weigh_panel<kRows>(buffers.scores, keys.size(), buffers.maxima + first_row,
                     buffers.totals + first_row, factors);
  products.accumulate(taken, factors, buffers.acc + first_row * buffers.pitch);
  return has_cleared;
}

/// Writes accumulators / total, or zeros if the total is zero, by way of the keys' buffer.
inline void write_results(const Problem& problem, const Task& task, const Buffers& buffers,
                          int width) {
  const int value_dim = problem.shape.value_dim;
  const cpu::Converter converter = cpu::converter_for(problem.shape.dtype);
  for (int first_row = 0; first_row < task.rows; first_row += width) {
    const int rows = std::min(width, task.rows - first_row);
    transpose(buffers.acc + first_row * buffers.pitch, width, value_dim, rows, 1, buffers.keys,
              buffers.pitch);
    for (int row = first_row; row < first_row + rows; ++row) {
      float* sums = buffers.keys + (row - first_row) * buffers.pitch;
      const float total = buffers.totals[row];
      const Vector normalizer = hn::Set(kTag, total == 0 ? 0 : 1 / total);
      for (int i = 0; i < value_dim; i += kLanes)
        hn::Store(hn::Mul(hn::Load(kTag, sums + i), normalizer), kTag, sums + i);
      converter.from_floats(sums, value_dim, problem.out[task.place(problem, row)]);
    }
  }
}

template <class Products>
void prefill_by(const Problem& problem, const Task& task, const Buffers& buffers,
                Products products) {
  constexpr int kRows = Products::kPanelRows;
  const std::int64_t whole_rows = core::round_up(task.rows, kRows);
  init_accumulators(buffers, whole_rows);
  Addresses<kPrefillKeys> rows;
  for (int first_row = 0; first_row < task.rows; first_row += kRows) {
    const int count = std::min(kRows, task.rows - first_row);
    for (int i = 0; i < count; ++i) rows[i] = problem.q[task.place(problem, first_row + i)];
    products.fetch_queries(std::span(rows).first(count),
                           buffers.queries + first_row * buffers.pitch);
  }
  cpu::InterruptPacer pacer;
  for (std::int64_t first_key = task.keys.begin; first_key < task.keys.end;
       first_key += kPrefillKeys) {
    pacer.add_work(whole_rows * kPrefillKeys * problem.shape.head_dim);
    const core::Range keys{first_key, std::min(first_key + kPrefillKeys, task.keys.end)};
    products.fetch_keys(locate(problem, task, problem.k, first_key, rows));
    bool needs_values = true;
    for (int row = 0; row < task.rows; row += kRows) {
      if (needs_values) products.fetch_values(locate(problem, task, problem.v, first_key, rows));
      needs_values = attend_panel(problem, task, buffers, products, row, keys);
    }
  }
  write_results(problem, task, buffers, kRows);
}

inline void prefill(const Problem& problem, const Task& task, const Buffers& buffers,
                    const cpu::PairMultiplier* pairs) {
  if (pairs == nullptr) return prefill_by(problem, task, buffers, FmaProducts{problem, buffers});
  prefill_by(problem, task, buffers, PairProducts(problem, buffers, *pairs));
}

}  // namespace griffin::nn::attend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
