#include <algorithm>
#include <cstring>

#include "core/cpu.h"
#include "core/log.h"
#include "nn/cpu/backend.h"
#include "nn/cpu/blocking.h"
#include "nn/cpu/kernels.h"

namespace griffin::nn::cpu {
namespace {

using core::Range;

/// The floats that one thread needs for each weight matrix.
struct ScratchLayout {
  std::int64_t block = 0;
  std::int64_t sums = 0;

  explicit ScratchLayout(const GemmShape& shape)
      : block(kBlockColumns * std::min(shape.depth, kBlockDepth)),
        // Sums outlive their strip only if the depth takes several passes.
        sums(kBlockColumns *
             std::min(shape.rows, shape.depth > kBlockDepth ? kBandRows : kStripRows)) {}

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
    const ConstMatrix& matrix = weight_.matrix;
    block_ = {panels_, depth.size() * kPanelColumns};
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
};

void compute_piece(const Kernels& kernels, const Gemm& gemm, const Piece& piece, float* scratch) {
  const ScratchLayout layout(gemm.shape());
  const bool gated = gemm.epilogue == Epilogue::swiglu;
  Multiplier by_weight(kernels, gemm.weight, layout, scratch);
  Multiplier by_gate(kernels, gemm.gate, layout, gated ? scratch + layout.size() : scratch);

  const std::int64_t passes = core::ceil_div(gemm.input.columns, kBlockDepth);
  for (std::int64_t pass = 0; pass < passes; ++pass) {
    const Range depth = core::share_of(gemm.input.columns, passes, pass, kPanelColumns);
    by_weight.fetch_block(piece.columns, depth);
    if (gated) by_gate.fetch_block(piece.columns, depth);

    for (std::int64_t top = piece.rows.begin; top < piece.rows.end; top += kStripRows) {
      const Range rows{top, std::min(top + kStripRows, piece.rows.end)};
      const ConstMatrix strip = gemm.input.part(rows, depth);
      const std::int64_t slot = passes > 1 ? top - piece.rows.begin : 0;
      float* sums = by_weight.multiply(strip, slot, pass > 0);
      const float* gate = gated ? by_gate.multiply(strip, slot, pass > 0) : nullptr;
      if (pass + 1 < passes) continue;
      if (gated) kernels.silu_mul(gate, sums, rows.size() * kBlockColumns);
      kernels.store(sums, gemm.out.part(rows, piece.columns));
    }
  }
}

void fill_with_zeros(const Matrix& out) {
  for (std::int64_t row = 0; row < out.rows; ++row) {
    std::memset(out.at(row, 0), 0, out.columns * element_size(out.dtype));
  }
}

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
  if (shape.depth == 0) return fill_with_zeros(gemm.out);
  const Kernels& chosen = kernels();
  const int threads = thread_count(shape, core::cpu_threads());
  core::log_debug(gemm.operation, "cpu_gemm<{}, {}>: {}x{}x{}, {} {} weights, threads {}",
                  chosen.target, name_of(shape.epilogue), shape.rows, shape.columns, shape.depth,
                  gemm.weight.layout == WeightLayout::panels ? "packed" : "unpacked",
                  to_string(shape.dtype), threads);
  core::run_workers(threads, [&](int thread) {
    float* own = reinterpret_cast<float*>(scratch) + thread * floats_per_thread(shape);
    for_each_piece(shape, threads, thread,
                   [&](const Piece& piece) { compute_piece(chosen, gemm, piece, own); });
  });
}

}  // namespace griffin::nn::cpu
