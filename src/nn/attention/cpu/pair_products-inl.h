/// Prefill's two products for bfloat16, by AMX or AVX-512 BF16. Queries and keys multiply exactly.
/// Each weight is split into two bfloat16 terms, which keep 16 of its bits, and the values are
/// repeated along K to meet both. Highway includes this again for each instruction set.
#if defined(GRIFFIN_ATTEND_PAIR_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIFFIN_ATTEND_PAIR_PRODUCTS_INL_H
#undef GRIFFIN_ATTEND_PAIR_PRODUCTS_INL_H
#else
#define GRIFFIN_ATTEND_PAIR_PRODUCTS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "nn/attention/cpu/softmax-inl.h"
#include "nn/common/cpu/pair_layout.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::attend::HWY_NAMESPACE {

static_assert(kWidestPanel == cpu::kPairColumns && kPrefillKeys % cpu::kTileK == 0);

/// Like FmaProducts.
class PairProducts {
 public:
  static constexpr int kPanelRows = kWidestPanel;

  PairProducts(const Problem& problem, const Buffers& buffers,
               const cpu::PairMultiplier& multiplier)
      : problem_(problem), buffers_(buffers), multiplier_(multiplier) {}

  void fetch_queries(std::span<const std::byte*> rows, float* panel) const {
    layout_.rows_to_right(gather(rows, problem_.shape.head_dim), as_pairs(panel));
  }

  void fetch_keys(std::span<const std::byte*> rows) const {
    layout_.to_left(gather(rows, problem_.shape.head_dim), as_pairs(buffers_.keys));
  }

  /// A left tile of the transposed values is a right tile of the values, transposed pair by pair.
  void fetch_values(std::span<const std::byte*> rows) {
    const ConstMatrix values = gather(rows, problem_.shape.value_dim);
    key_steps_ = core::ceil_div(values.rows, cpu::kTileK);
    const std::int64_t length = key_steps_ * cpu::kTileElements;
    core::BFloat16* left = as_pairs(buffers_.values);
    for (std::int64_t first = 0; first < values.columns; first += cpu::kPairColumns) {
      const core::Range columns{first, std::min(first + cpu::kPairColumns, values.columns)};
      core::BFloat16* right = as_pairs(buffers_.weights);
      layout_.columns_to_right(values.part({0, values.rows}, columns), right);
      for (std::int64_t row = 0; row < columns.size(); row += cpu::kTileRows) {
        for (std::int64_t at = 0; at < length; at += cpu::kTileElements)
          simd::transpose_pairs(right + at, cpu::kTileK, left + at);
        std::copy_n(left, length, left + length);
        right += length;
        left += kWeightTerms * length;
      }
    }
  }

  static core::Range cover(core::Range needed) { return {0, needed.end}; }

  void score(float* queries, core::Range keys) const {
    const std::int64_t steps = core::ceil_div(problem_.shape.head_dim, cpu::kTileK);
    multiplier_.multiply({.left = as_pairs(buffers_.keys),
                          .rows = keys.end,
                          .right = as_pairs(queries),
                          .panel_stride = steps * cpu::kTileElements,
                          .steps = steps,
                          .add = false,
                          .acc = buffers_.scores});
    const Vector scale = hn::Set(kTag, problem_.scale);
    float* const scores = buffers_.scores;
    for (float* score = scores; score < scores + keys.end * kPanelRows; score += kLanes)
      hn::Store(hn::Mul(hn::Load(kTag, score), scale), kTag, score);
  }

  void accumulate(core::Range keys, const float* factors, float* acc) const {
    const std::int64_t rows = problem_.shape.value_dim;
    for (std::int64_t lane = 0; lane < kPanelRows; lane += kLanes) {
      const Vector factor = hn::Load(kTag, factors + lane);
      if (hn::AllTrue(kTag, hn::Eq(factor, hn::Set(kTag, 1.0F)))) continue;
      for (float* sum = acc + lane; sum < acc + rows * kPanelRows; sum += kPanelRows)
        hn::Store(hn::Mul(hn::Load(kTag, sum), factor), kTag, sum);
    }
    split_weights(keys.end);
    multiplier_.multiply({.left = as_pairs(buffers_.values),
                          .rows = rows,
                          .right = as_pairs(buffers_.weights),
                          .panel_stride = kWeightTerms * key_steps_ * cpu::kTileElements,
                          .steps = kWeightTerms * key_steps_,
                          .add = true,
                          .acc = acc});
  }

 private:
  static constexpr std::int64_t kWeightTerms = 2;

  static core::BFloat16* as_pairs(float* buffer) {
    return reinterpret_cast<core::BFloat16*>(buffer);
  }

  /// A paged cache scatters its rows.
  [[nodiscard]] ConstMatrix gather(std::span<const std::byte*> rows, int size) const {
    const Matrix matrix{buffers_.gathered, DType::bfloat16, std::ssize(rows), size};
    for (std::int64_t row = 0; row < matrix.rows; ++row)
      std::memcpy(matrix.at(row, 0), rows[row], size * sizeof(core::BFloat16));
    return matrix.as_const();
  }

  /// Makes the right matrix: in each panel, the weights cut off after eight bits, and then what
  /// that left, rounded. Keys from `count` on get zeros.
  void split_weights(std::int64_t count) const {
    const hn::RebindToUnsigned<Tag> wide;
    const auto pair_up = [&](auto first, auto second) HWY_ATTR {
      return hn::BitCast(
          kTag, hn::Or(hn::ShiftRight<16>(first), hn::And(second, hn::Set(wide, 0xffff'0000))));
    };
    const auto rest_of = [&](Vector weight) HWY_ATTR {
      const Vector rest = hn::Sub(weight, simd::widen_half(weight, 1));
      return hn::Add(hn::BitCast(wide, rest), hn::Set(wide, 0x8000));
    };
    const std::int64_t keys = key_steps_ * cpu::kTileK;
    const std::int64_t term_floats = keys / 2 * cpu::kTileRows;
    float* const scores = buffers_.scores;
    std::fill(scores + count * kPanelRows, scores + keys * kPanelRows, 0.0F);
    for (std::int64_t lane = 0; lane < kPanelRows; lane += kLanes) {
      float* line = buffers_.weights + lane / cpu::kTileRows * kWeightTerms * term_floats +
                    lane % cpu::kTileRows;
      for (std::int64_t key = 0; key < keys; key += 2, line += cpu::kTileRows) {
        const Vector first = hn::Load(kTag, scores + key * kPanelRows + lane);
        const Vector second = hn::Load(kTag, scores + (key + 1) * kPanelRows + lane);
        hn::Store(pair_up(hn::BitCast(wide, first), hn::BitCast(wide, second)), kTag, line);
        hn::Store(pair_up(rest_of(first), rest_of(second)), kTag, line + term_floats);
      }
    }
  }

  const Problem& problem_;
  const Buffers& buffers_;
  const cpu::PairMultiplier& multiplier_;
  const cpu::PairLayout& layout_ = cpu::pair_layout();
  std::int64_t key_steps_ = 0;  ///< Of the fetched block.
};

}  // namespace griffin::nn::attend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
