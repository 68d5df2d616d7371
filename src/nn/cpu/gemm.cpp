#include <algorithm>
#include <utility>

#include "core/cpu.h"
#include "core/log.h"
#include "nn/cpu/backend.h"
#include "nn/cpu/blocking.h"
#include "nn/cpu/kernels.h"
#include "nn/cpu/schedule.h"

namespace griffin::nn::cpu {
namespace {

using core::Range;

std::int64_t block_depth(const GemmShape& shape) {
  return kBlockDepth / weight_count(shape.epilogue);
}

/// The floats that one thread needs for each weight matrix.
struct ScratchLayout {
  std::int64_t block = 0;
  std::int64_t sums = 0;

  explicit ScratchLayout(const GemmShape& shape)
      : block(kBlockColumns * std::min(shape.depth, block_depth(shape))),
        // Sums outlive their strip only if the depth takes several passes.
        sums(kBlockColumns *
             std::min(shape.rows, shape.depth > block_depth(shape) ? kBandRows : kStripRows)) {}

  [[nodiscard]] std::int64_t size() const { return block + sums; }
};

/// One thread's part in multiplying by one weight matrix.
class Multiplier {
 public:
  Multiplier(const Kernels& kernels, const Weight& weight, const ScratchLayout& layout,
             float* scratch)
      : kernels_(kernels), weight_(weight), panels_(scratch), sums_(scratch + layout.block) {}

  /// Packed float32 weights are used where they lie. Any others become such panels first.
  void fetch_block(Range columns, Range depth) {
    const std::pair corner(columns.begin, depth.begin);
    if (std::exchange(fetched_corner_, corner) == corner) return;
    const ConstMatrix& matrix = weight_.matrix;
    block_ = {panels_, depth.size() * kPanelColumns};
    if (depth.size() == 0) return;
    if (weight_.layout == WeightLayout::in_out) {
      return kernels_.cut(matrix.part(depth, columns), panels_);
    }
    if (weight_.layout == WeightLayout::out_in) {
      return kernels_.transpose(matrix.part(columns, depth), panels_);
    }
    // Seen as a matrix, packed weights have a row for each panel.
    const ConstMatrix panels{matrix.data, matrix.dtype, 0, matrix.columns * kPanelColumns};
    const auto panel = [&](std::int64_t index) {
      return panels.at(columns.begin / kPanelColumns + index, depth.begin * kPanelColumns);
    };
    if (matrix.dtype == DType::float32) {
      block_ = {static_cast<const float*>(panel(0)), panels.pitch};
      return;
    }
    for (std::int64_t index = 0; index < kBlockColumns / kPanelColumns; ++index) {
      kernels_.to_floats(panel(index), matrix.dtype, block_.stride,
                         panels_ + index * block_.stride);
    }
  }

  /// Returns the strip's sums, which it keeps from row `slot` of its scratch on.
  [[nodiscard]] float* multiply(const ConstMatrix& strip, std::int64_t slot, bool add) const {
    float* sums = sums_ + slot * kBlockColumns;
    kernels_.multiply(strip, block_, add, sums);
    return sums;
  }

 private:
  const Kernels& kernels_;
  const Weight& weight_;
  float* panels_;
  float* sums_;
  Block block_;
  std::pair<std::int64_t, std::int64_t> fetched_corner_{-1, -1};
};

/// One thread's part in a product.
class Worker {
 public:
  Worker(const Kernels& kernels, const Gemm& gemm, float* scratch)
      : kernels_(kernels),
        gemm_(gemm),
        layout_(gemm.shape()),
        gated_(gemm.epilogue == Epilogue::swiglu),
        by_weight_(kernels, gemm.weight, layout_, scratch),
        by_gate_(kernels, gemm.gate, layout_, gated_ ? scratch + layout_.size() : scratch) {}

  void compute(const Piece& piece) {
    // With no depth at all, one pass still makes the zeros that the epilogue starts from.
    const std::int64_t passes =
        std::max<std::int64_t>(1, core::ceil_div(gemm_.input.columns, block_depth(gemm_.shape())));
    for (std::int64_t pass = 0; pass < passes; ++pass) {
      const Range depth = core::share_of(gemm_.input.columns, passes, pass, kPanelColumns);
      by_weight_.fetch_block(piece.columns, depth);
      if (gated_) by_gate_.fetch_block(piece.columns, depth);

      for (std::int64_t top = piece.rows.begin; top < piece.rows.end; top += kStripRows) {
        const Range rows{top, std::min(top + kStripRows, piece.rows.end)};
        const ConstMatrix strip = gemm_.input.part(rows, depth);
        const std::int64_t slot = passes > 1 ? top - piece.rows.begin : 0;
        float* sums = by_weight_.multiply(strip, slot, pass > 0);
        const float* gate = gated_ ? by_gate_.multiply(strip, slot, pass > 0) : nullptr;
        if (pass + 1 == passes) finish(sums, gate, rows, piece.columns);
      }
    }
  }

 private:
  /// The epilogue, on one strip's sums.
  void finish(float* sums, const float* gate, Range rows, Range columns) const {
    if (gemm_.bias != nullptr) {
      const ConstMatrix repeated{gemm_.bias, gemm_.weight.matrix.dtype, gemm_.out.rows,
                                 gemm_.out.columns, 0};
      kernels_.add(repeated.part(rows, columns), sums);
    }
    if (gated_) {
      kernels_.silu_mul(gate, sums, rows.size() * kBlockColumns);
    } else if (gemm_.epilogue != Epilogue::none) {
      kernels_.activate(gemm_.epilogue, sums, rows.size() * kBlockColumns);
    }
    if (gemm_.residual.data != nullptr) kernels_.add(gemm_.residual.part(rows, columns), sums);
    kernels_.store(sums, gemm_.out.part(rows, columns));
  }

  const Kernels& kernels_;
  const Gemm& gemm_;
  ScratchLayout layout_;
  bool gated_;
  Multiplier by_weight_;
  Multiplier by_gate_;  ///< Idle unless `gated_`.
};

std::int64_t floats_per_thread(const GemmShape& shape) {
  return ScratchLayout(shape).size() * weight_count(shape.epilogue);
}

}  // namespace

std::int64_t gemm_scratch_size(const GemmShape& shape) {
  return thread_count(shape, core::cpu_threads()) * floats_per_thread(shape) *
         element_size(DType::float32);
}

void run_gemm(const Gemm& gemm, std::byte* scratch) {
  const GemmShape shape = gemm.shape();
  const Kernels& chosen = kernels();
  const int threads = thread_count(shape, core::cpu_threads());
  core::log_debug(gemm.operation, "cpu_gemm<{}, {}>: {}x{}x{}, {} {} weights, threads {}",
                  chosen.target, name_of(shape.epilogue), shape.rows, shape.columns, shape.depth,
                  gemm.weight.layout == WeightLayout::panels ? "packed" : "unpacked",
                  to_string(shape.dtype), threads);
  Schedule schedule(shape, threads);
  core::run_workers(threads, [&](int thread) {
    Worker worker(chosen, gemm,
                  reinterpret_cast<float*>(scratch) + thread * floats_per_thread(shape));
    while (const std::optional<Piece> piece = schedule.take(thread)) worker.compute(*piece);
  });
}

}  // namespace griffin::nn::cpu
