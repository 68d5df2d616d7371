// Reads rows back with the GEMM's own unpacking. That serves a whole block, so adjacent rows share
// it.
#include "core/cpu.h"
#include "nn/common/cpu/convert.h"
#include "nn/common/cpu/shares.h"
#include "nn/dense/cpu/quantized/kernels.h"
#include "nn/dense/quantized/backends.h"

namespace griffin::nn::cpu {
namespace packed {
namespace {

float value_in(const UnpackedChunk& chunk, const Layout& layout, std::int64_t lane,
               std::int64_t k) {
  if (layout.format.scheme == Scheme::fp8)
    return chunk.panels[lane / kPanelColumns][k][lane % kPanelColumns];
  const auto& [constants, pairs] = chunk.steps[k / kStepK];
  const bool is_second = layout.format.scheme == Scheme::q6_k && k % kStepK >= kStepK / 2;
  const std::int16_t steps = pairs[k % kStepK / 2][lane][k % 2];
  const float scaled = constants.scales[is_second ? 1 : 0][lane] * static_cast<float>(steps);
  return layout.has_minimums() ? scaled - constants.minimums[lane] : scaled;
}

std::int64_t source_row(const quantized::Expansion& expansion, std::int64_t row) {
  return expansion.ids ? (*expansion.ids)[row] : row;
}

/// These rows of the output all come from one block.
void expand_run(const quantized::Expansion& expansion, const Layout& layout, core::Range rows) {
  const Matrix& out = expansion.out;
  const Converter converter = converter_for(out.dtype);
  Cursor cursor(layout, static_cast<const std::byte*>(expansion.weight.data),
                source_row(expansion, rows.begin));
  UnpackedChunk chunk;
  float values[kChunkK];
  for (std::int64_t first = 0; first < out.columns; first += kChunkK) {
    const std::int64_t count = std::min(kChunkK, out.columns - first);
    kernels().unpack(cursor, core::ceil_div(count, kStepK), chunk);
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      const std::int64_t lane = source_row(expansion, row) % kBlockColumns;
      for (std::int64_t k = 0; k < count; ++k) values[k] = value_in(chunk, layout, lane, k);
      converter.from_floats(values, count, out.at(row, first));
    }
  }
}

}  // namespace
}  // namespace packed

void expand(const quantized::Expansion& expansion) {
  const Matrix& out = expansion.out;
  const packed::Layout layout(expansion.format, expansion.weight.rows, out.columns);
  const auto block_of_row = [&](std::int64_t row) {
    return packed::source_row(expansion, row) / kBlockColumns;
  };
  run_shares({expansion.operation, "expand", packed::kernels().target},
             core::workers_for(out.rows * out.columns, 1 << 14, core::cpu_threads()),
             {out.rows, out.columns}, [&](core::Range rows, int /*worker*/) {
               for (core::Range run{rows.begin, rows.begin}; run.end < rows.end;) {
                 run = {run.end, run.end + 1};
                 while (run.end < rows.end && block_of_row(run.end) == block_of_row(run.begin))
                   ++run.end;
                 packed::expand_run(expansion, layout, run);
               }
             });
}

}  // namespace griffin::nn::cpu
