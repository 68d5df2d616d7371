// Here the roles of gemm.cpp are swapped: a thread lays out a band of tokens as tiles, which stay
// in L2, and passes blocks of weights by it, prefetching each during the one before.
//
// Float32 input loses nothing. Each number is split into three bfloat16 terms that add up to it
// (Henry, Tang and Heinecke, 2019). Each term has a row of its own, and the epilogue adds them.
#include "nn/dense/cpu/pair_gemm.h"

#include <algorithm>
#include <utility>

#include "core/cpu.h"
#include "nn/common/cpu/interrupts.h"
#include "nn/common/cpu/pair_layout.h"
#include "nn/dense/cpu/epilogue.h"
#include "nn/dense/cpu/pair_plan.h"
#include "nn/dense/cpu/schedule.h"
#include "nn/dense/cpu/weight_blocks.h"

namespace griffin::nn::cpu {
namespace {

static_assert(kPairColumns == kBlockColumns && kTileRows == kPanelColumns);

Lookahead lookahead_of(const ConstMatrix& matrix) {
  const std::int64_t size = element_size(matrix.dtype);
  return {matrix.data, matrix.rows, matrix.columns * size, matrix.pitch * size};
}

/// One thread's part in a product.
class PairWorker {
 public:
  PairWorker(const Gemm& gemm, const PairMultiplier& multiplier, const PairPlan& plan,
             const PairScratch& sizes, std::byte* scratch)
      : gemm_(gemm),
        multiplier_(multiplier),
        plan_(plan),
        left_(reinterpret_cast<core::BFloat16*>(scratch)),
        right_(reinterpret_cast<core::BFloat16*>(scratch + sizes.left)),
        acc_(reinterpret_cast<float*>(scratch + sizes.left + sizes.right)) {}

  void compute(std::int64_t band, std::int64_t group) {
    const core::Range tokens = core::share_of(gemm_.out.rows, plan_.bands, band, kTileRows);
    const core::Range columns =
        core::share_of(gemm_.out.columns, plan_.groups, group, plan_.block_columns);
    const std::int64_t block_floats =
        core::round_up(tokens.size() * terms_, kTileRows) * kBlockColumns;
    for (std::int64_t pass = 0; pass < plan_.passes; ++pass) {
      const core::Range k = k_of(pass);
      if (std::exchange(laid_out_, {band, pass}) != std::pair(band, pass)) {
        layout_.to_left(gemm_.input.part(tokens, k), left_);
      }
      const bool is_last = pass + 1 == plan_.passes;
      float* acc = acc_;
      for (std::int64_t first = columns.begin; first < columns.end; first += plan_.block_columns) {
        const core::Range block = block_from(first);
        pacer_.add_work(tokens.size() * kBlockColumns * (k.size() + 1));
        float* gate = acc + block_floats;
        if (is_gated_) {
          multiply(gemm_.gate, tokens, block, pass, gate, lookahead_at(gemm_.weight, first, pass));
        }
        const Weight& leading = is_gated_ ? gemm_.gate : gemm_.weight;
        const Lookahead next = block.end < columns.end ? lookahead_at(leading, block.end, pass)
                               : is_last               ? lookahead_at(leading, block.end, 0)
                                         : lookahead_at(leading, columns.begin, pass + 1);
        multiply(gemm_.weight, tokens, block, pass, acc, next);
        if (is_last) finish(acc, gate, tokens, block);
        acc += block_floats * weight_count(gemm_.epilogue);
      }
    }
  }

 private:
  [[nodiscard]] core::Range k_of(std::int64_t pass) const {
    return core::share_of(gemm_.input.columns, plan_.passes, pass, kPairRunK);
  }

  [[nodiscard]] core::Range block_from(std::int64_t column) const {
    return {column, std::min(column + plan_.block_columns, gemm_.out.columns)};
  }

  [[nodiscard]] Lookahead lookahead_at(const Weight& weight, std::int64_t column,
                                       std::int64_t pass) const {
    if (column >= gemm_.out.columns || plan_.block_columns < kBlockColumns) return {};
    return lookahead_of(block_of(weight, block_from(column), k_of(pass)));
  }

  void multiply(const Weight& weight, core::Range tokens, core::Range block, std::int64_t pass,
                float* acc, const Lookahead& ahead) const {
    const core::Range k = k_of(pass);
    const ConstMatrix part = block_of(weight, block, k);
    const std::int64_t steps = core::ceil_div(k.size(), kTileK);
    const bool is_last = pass + 1 == plan_.passes && &weight == &gemm_.weight;
    const bool is_in_place = weight.layout == WeightLayout::panels;
    if (weight.layout == WeightLayout::out_in) layout_.rows_to_right(part, right_);
    if (weight.layout == WeightLayout::in_out) layout_.columns_to_right(part, right_);
    multiplier_.multiply(
        {.left = left_,
         .rows = tokens.size() * terms_,
         .right = is_in_place ? static_cast<const core::BFloat16*>(part.data) : right_,
         .panel_stride = is_in_place ? part.pitch : steps * kTileElements,
         .steps = steps,
         .add = pass > 0,
         .acc = acc,
         .panels = plan_.block_columns / kPanelColumns,
         .ahead = ahead,
         .results = is_last ? results_of(tokens, block) : Lookahead{}});
  }

  /// Or the epilogue's stores would miss the cache, row after row. A row that starts within a line
  /// ends within one more.
  [[nodiscard]] Lookahead results_of(core::Range tokens, core::Range block) const {
    Lookahead results = lookahead_of(gemm_.out.part(tokens, block).as_const());
    results.row_bytes += kTileK * sizeof(core::BFloat16) - 1;
    return results;
  }

  /// A few tokens at a time, which stay in L1 through the epilogue's steps.
  void finish(float* acc, float* gate, core::Range tokens, core::Range block) const {
    for (std::int64_t top = tokens.begin; top < tokens.end; top += kTileRows) {
      const core::Range rows{top, std::min(top + kTileRows, tokens.end)};
      const std::int64_t offset = (top - tokens.begin) * terms_ * kBlockColumns;
      if (terms_ > 1) layout_.sum_terms(acc + offset, rows.size());
      if (terms_ > 1 && is_gated_) layout_.sum_terms(gate + offset, rows.size());
      finish_strip(kernels_, gemm_, acc + offset, is_gated_ ? gate + offset : nullptr, rows, block);
    }
  }

  const Gemm& gemm_;
  const PairMultiplier& multiplier_;
  const PairPlan& plan_;
  const Kernels& kernels_ = kernels();
  const PairLayout& layout_ = pair_layout();
  const std::int64_t terms_ = terms_of(gemm_.input.dtype);
  const bool is_gated_ = gemm_.epilogue == Epilogue::swiglu;
  core::BFloat16* left_;
  core::BFloat16* right_;
  float* acc_;
  std::pair<std::int64_t, std::int64_t> laid_out_{-1, -1};  ///< The band and pass in `left_`.
  InterruptPacer pacer_;
};

}  // namespace

const PairMultiplier* multiplier_for(DType input_dtype, std::int64_t rows, const Weight& weight) {
  if (weight.matrix.dtype != DType::bfloat16) return nullptr;
  // So few rows would not repay packing.
  if (weight.layout != WeightLayout::panels && rows <= kStripRows) return nullptr;
  const PairMultiplier* multiplier = pair_multiplier();
  const bool suits =
      multiplier != nullptr && (input_dtype == DType::bfloat16 || multiplier->repays_splitting);
  return suits ? multiplier : nullptr;
}

void run_pair_gemm(const Gemm& gemm, const PairMultiplier& multiplier, int threads,
                   std::byte* scratch) {
  const PairPlan plan =
      plan_pairs(gemm.shape(), terms_of(gemm.input.dtype), is_packed(gemm), threads);
  const PairScratch sizes(gemm.shape());
  // To the schedule, each task is one strip of one block.
  Schedule schedule({plan.bands * kStripRows, plan.groups * kBlockColumns}, threads, kStripRows);
  core::run_workers(core::workers_for(plan.bands * plan.groups, 1, threads), [&](int thread) {
    PairWorker worker(gemm, multiplier, plan, sizes, scratch + thread * sizes.size());
    while (const std::optional<Piece> piece = schedule.take(thread)) {
      worker.compute(piece->rows.begin / kStripRows, piece->columns.begin / kBlockColumns);
    }
  });
}

}  // namespace griffin::nn::cpu
