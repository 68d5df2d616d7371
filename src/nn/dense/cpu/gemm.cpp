// The CPU's GEMM: cache blocking around a register-tiled microkernel, after Goto and van de Geijn
// (2008) and BLIS. blocking.h has the sizes, and multiply-inl.h the microkernel.
//
// A thread keeps a block of 64 weight rows in L2, as float32 panels, and passes strips of 6 tokens
// by it. The input is never packed. The epilogue runs on a strip while it is in L1. A GEMV, of up
// to 6 tokens, reads weights of any type and layout in place.
//
// Where the processor multiplies bfloat16 faster than that, pair_gemm.cpp takes over.
#include <algorithm>
#include <utility>

#include "core/cpu.h"
#include "core/log.h"
#include "nn/common/cpu/convert.h"
#include "nn/common/cpu/interrupts.h"
#include "nn/common/cpu/pair_layout.h"
#include "nn/dense/cpu/backend.h"
#include "nn/dense/cpu/blocking.h"
#include "nn/dense/cpu/epilogue.h"
#include "nn/dense/cpu/kernels.h"
#include "nn/dense/cpu/pair_gemm.h"
#include "nn/dense/cpu/pair_plan.h"
#include "nn/dense/cpu/schedule.h"
#include "nn/dense/cpu/weight_blocks.h"

namespace griffin::nn::cpu {
namespace {

using core::Range;

/// The floats that one thread needs for each weight matrix.
struct ScratchLayout {
  std::int64_t block_k = 0;
  std::int64_t block = 0;
  std::int64_t acc = 0;

  ScratchLayout(const GemmShape& shape, const tuning::Values& values)
      : block_k(values[knob::kBlockK] / weight_count(shape.epilogue)),
        block(kBlockColumns * std::min(shape.k, block_k)),
        // Accumulators outlive their strip only if K takes several passes.
        acc(kBlockColumns *
            std::min(shape.m, shape.k > block_k ? values[knob::kBandRows] : kStripRows)) {}

  [[nodiscard]] std::int64_t size() const { return block + acc; }
};

/// One thread's part in multiplying by one weight matrix.
class Multiplier {
 public:
  Multiplier(const Kernels& kernels, const Weight& weight, const ScratchLayout& layout,
             float* scratch)
      : kernels_(kernels), weight_(weight), panels_(scratch), acc_(scratch + layout.block) {}

  /// Weights that are not read in place become float32 panels.
  void fetch_block(Range columns, Range k, std::int64_t rows) {
    const std::pair corner(columns.begin, k.begin);
    if (std::exchange(fetched_corner_, corner) == corner) return;
    block_ = {panels_, k.size() * kPanelColumns};
    if (k.size() == 0) return;
    const ConstMatrix part = block_of(weight_, columns, k);
    if (reads_in_place(weight_.layout, part.dtype, rows, columns.size())) {
      block_ = {part.data, part.pitch, part.dtype, weight_.layout,
                weight_.layout == WeightLayout::panels && columns.size() <= kPanelColumns};
    } else if (weight_.layout == WeightLayout::in_out) {
      kernels_.cut(part, panels_);
    } else if (weight_.layout == WeightLayout::out_in) {
      kernels_.transpose(part, panels_);
    } else {
      for (std::int64_t panel = 0; panel < part.rows; ++panel) {
        float* lines = panels_ + panel * block_.stride;
        if (part.dtype == DType::bfloat16) {
          pair_layout().widen_panel(static_cast<const core::BFloat16*>(part.at(panel, 0)), k.size(),
                                    lines);
        } else {
          converter_for(part.dtype).to_floats(part.at(panel, 0), part.columns, lines);
        }
      }
    }
  }

  /// Returns the strip's accumulators, which it keeps from row `slot` of its scratch on.
  [[nodiscard]] float* multiply(const ConstMatrix& strip, std::int64_t slot, bool add) const {
    float* acc = acc_ + slot * kBlockColumns;
    kernels_.multiply(strip, block_, add, acc);
    return acc;
  }

 private:
  const Kernels& kernels_;
  const Weight& weight_;
  float* panels_;
  float* acc_;
  Block block_;
  std::pair<std::int64_t, std::int64_t> fetched_corner_{-1, -1};
};

/// One thread's part in a product.
class Worker {
 public:
  Worker(const Kernels& kernels, const Gemm& gemm, const tuning::Values& values, float* scratch)
      : kernels_(kernels),
        gemm_(gemm),
        layout_(gemm.shape(), values),
        gated_(gemm.epilogue == Epilogue::swiglu),
        by_weight_(kernels, gemm.weight, layout_, scratch),
        by_gate_(kernels, gemm.gate, layout_, gated_ ? scratch + layout_.size() : scratch) {}

  void compute(const Piece& piece) {
    // With K = 0, one pass still makes the zeros that the epilogue starts from.
    const std::int64_t passes =
        std::max<std::int64_t>(1, core::ceil_div(gemm_.input.columns, layout_.block_k));
    for (std::int64_t pass = 0; pass < passes; ++pass) {
      const Range k = core::share_of(gemm_.input.columns, passes, pass, kPanelColumns);
      pacer_.add_work(piece.rows.size() * kBlockColumns * (k.size() + 1));
      by_weight_.fetch_block(piece.columns, k, gemm_.input.rows);
      if (gated_) by_gate_.fetch_block(piece.columns, k, gemm_.input.rows);

      for (std::int64_t top = piece.rows.begin; top < piece.rows.end; top += kStripRows) {
        const Range rows{top, std::min(top + kStripRows, piece.rows.end)};
        const ConstMatrix strip = gemm_.input.part(rows, k);
        const std::int64_t slot = passes > 1 ? top - piece.rows.begin : 0;
        float* acc = by_weight_.multiply(strip, slot, pass > 0);
        const float* gate = gated_ ? by_gate_.multiply(strip, slot, pass > 0) : nullptr;
        if (pass + 1 == passes) finish_strip(kernels_, gemm_, acc, gate, rows, piece.columns);
      }
    }
  }

 private:
  const Kernels& kernels_;
  const Gemm& gemm_;
  ScratchLayout layout_;
  bool gated_;
  Multiplier by_weight_;
  Multiplier by_gate_;  ///< Idle unless `gated_`.
  InterruptPacer pacer_;
};

std::int64_t floats_per_thread(const GemmShape& shape, const tuning::Values& values) {
  return ScratchLayout(shape, values).size() * weight_count(shape.epilogue);
}

Schedule schedule_for(const Gemm& gemm, const Kernels& kernels, int threads,
                      std::int64_t most_band_rows) {
  const GemmShape shape = gemm.shape();
  // Each band would rearrange unpacked weights again.
  if (!is_packed(gemm)) return {shape, threads, most_band_rows};
  const bool takes_panels =
      shape.m == 1 || (kernels.strips_take_panels && shape.m <= kMostRowsInPlace);
  return {shape, threads, std::min(most_band_rows, shared_band_rows(shape, threads)),
          takes_panels ? gemv_block_columns(shape.n, threads) : kBlockColumns};
}

}  // namespace

tuning::Values gemm_values(const GemmShape& shape, const tuning::Values& tuned) {
  const int available = core::cpu_threads();
  const int threads = tuned.value_or(knob::kThreads, thread_count(shape, available));
  return {{knob::kBandRows, tuned.value_or(knob::kBandRows, kBandRows)},
          {knob::kBlockK, tuned.value_or(knob::kBlockK, kBlockK)},
          {knob::kThreads, std::min(available, threads)}};
}

std::int64_t gemm_scratch_size(const GemmShape& shape, const tuning::Values& tuned) {
  const tuning::Values values = gemm_values(shape, tuned);
  const bool may_pair = shape.dtype == DType::bfloat16 && pair_multiplier() != nullptr;
  return values[knob::kThreads] *
         std::max(floats_per_thread(shape, values) * element_size(DType::float32),
                  may_pair ? PairScratch(shape).size() : 0);
}

void run_gemm(const Gemm& gemm, const tuning::Values& tuned, std::byte* scratch) {
  const GemmShape shape = gemm.shape();
  const Kernels& chosen = kernels();
  const tuning::Values values = gemm_values(shape, tuned);
  const int threads = values[knob::kThreads];
  const PairMultiplier* pairs = multiplier_for(gemm.input.dtype, shape.m, gemm.weight);
  core::log_debug(gemm.operation, "cpu_gemm<{}, {}>: {}x{}x{}, {} {} weights, threads {}",
                  pairs != nullptr ? pairs->name : chosen.target, name_of(shape.epilogue), shape.m,
                  shape.n, shape.k,
                  gemm.weight.layout == WeightLayout::panels ? "packed" : "unpacked",
                  to_string(shape.dtype), threads);
  if (pairs != nullptr) return run_pair_gemm(gemm, *pairs, threads, scratch);
  Schedule schedule = schedule_for(gemm, chosen, threads, values[knob::kBandRows]);
  core::run_workers(threads, [&](int thread) {
    Worker worker(chosen, gemm, values,
                  reinterpret_cast<float*>(scratch) + thread * floats_per_thread(shape, values));
    while (const std::optional<Piece> piece = schedule.take(thread)) worker.compute(*piece);
  });
}

}  // namespace griffin::nn::cpu
