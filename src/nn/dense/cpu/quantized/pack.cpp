// From weights to Planes, and from those to layout.h.
#include <bit>
#include <cstring>
#include <vector>

#include "core/cpu.h"
#include "nn/common/cpu/convert.h"
#include "nn/common/cpu/shares.h"
#include "nn/dense/cpu/quantized/kernels.h"
#include "nn/dense/quantized/backends.h"
#include "nn/dense/quantized/weight.h"

namespace griffin::nn::cpu {
namespace packed {
namespace {

using quantized::Planes;

static_assert(std::endian::native == std::endian::little);

/// Copies one row's part of a header. `span` counts those of the row.
void pack_header(const Planes& planes, const Layout& layout, std::int64_t row, std::int64_t span,
                 std::byte* header) {
  const auto place = [&](const void* plane, std::int64_t index, std::int64_t size,
                         std::int64_t offset) {
    if (plane == nullptr) return;
    const std::byte* from = static_cast<const std::byte*>(plane) + index * size;
    std::byte* to = header + offset + row % kBlockColumns * size;
    for (std::int64_t i = 0; i < size; ++i) to[i] = from[i];
  };
  const std::int64_t index = row * planes.scales_per_row + span;
  place(planes.scales, index, element_size(planes.format.scale_dtype), 0);
  place(planes.zero_points, index, 1, layout.zero_points);
  place(planes.minimums, index, sizeof(core::Float16), layout.minimums);
  for (std::int64_t i = 0; i < layout.span_groups; ++i) {
    const std::int64_t group = index * layout.span_groups + i;
    place(planes.group_scales, group, 1, layout.group_scales + i * kBlockColumns);
    place(planes.group_minimums, group, 1, layout.group_minimums + i * kBlockColumns);
  }
}

/// `words` is the row's word of the step's first line.
template <int kBits>
void pack_integers(const std::uint8_t (&codes)[kStepK], std::byte* words) {
  std::uint32_t lines[kBits] = {};
  const auto add = [&](Field field, int pair, std::uint32_t quad) {
    lines[field.line(pair)] |= (quad & ((1U << field.width) - 1) * 0x0101'0101)
                               << field.shift(pair);
  };
  for (int pair = 0; pair < kStepPairs; pair += 2) {
    std::uint32_t quad = 0;
    std::memcpy(&quad, &codes[std::ptrdiff_t{2} * pair], sizeof(quad));
    // Even k go to the low half.
    quad = (quad & 0xff00'00ff) | (quad >> 8 & 0xff00) | (quad << 8 & 0xff'0000);
    add(low_field(kBits), pair, quad);
    if constexpr (high_field(kBits).width > 0) add(high_field(kBits), pair, quad >> 4);
  }
  for (int line = 0; line < kBits; ++line)
    std::memcpy(words + line * kLineBytes, &lines[line], sizeof(lines[line]));
}

void pack_step(const Planes& planes, std::int64_t row, std::int64_t step,
               const BasicCursor<std::byte>& out) {
  std::uint8_t codes[kStepK] = {};
  const std::uint8_t* first = planes.codes + row * planes.columns + step * kStepK;
  if (const std::int64_t left = planes.columns - step * kStepK; left < kStepK) {
    std::memcpy(codes, first, left);
  } else {
    std::memcpy(codes, first, kStepK);
  }
  const std::int64_t lane = row % kBlockColumns;
  if (planes.format.scheme == Scheme::fp8) {
    std::byte* bytes = out.codes<std::uint8_t>(lane);
    for (std::int64_t k = 0; k < kStepK; ++k) bytes[k * kPanelColumns] = std::byte{codes[k]};
    return;
  }
  std::byte* words = out.codes(lane);
  const int bits = quantized::code_bits(planes.format.scheme);
  if (bits == 4) pack_integers<4>(codes, words);
  if (bits == 5) pack_integers<5>(codes, words);
  if (bits == 6) pack_integers<6>(codes, words);
  if (bits == 8) pack_integers<8>(codes, words);
}

void pack_block(const Planes& planes, const Layout& layout, std::int64_t top, std::byte* matrix) {
  const BasicCursor<std::byte> start(layout, matrix, top);
  if (top + kBlockColumns > planes.rows) {
    std::memset(start.header(), 0, layout.spans() * layout.header_bytes);
    for (std::int64_t lane = 0; lane < kBlockColumns; lane += kPanelColumns)
      std::memset(start.codes(lane), 0, layout.steps * layout.step_bytes());
  }
  for (std::int64_t row = top; row < std::min(top + kBlockColumns, planes.rows); ++row) {
    BasicCursor<std::byte> cursor = start;
    std::int64_t span = 0;
    for (std::int64_t step = 0; step < layout.steps; ++step, cursor.advance()) {
      if (cursor.step_in_span() == 0) pack_header(planes, layout, row, span++, cursor.header());
      pack_step(planes, row, step, cursor);
    }
  }
}

int threads_for(const Planes& planes, std::int64_t least_weights) {
  return core::workers_for(planes.rows * planes.columns, least_weights, core::cpu_threads());
}

}  // namespace
}  // namespace packed

void quantize(const ConstMatrix& weight, const quantized::Planes& out) {
  const packed::Kernels& chosen = packed::kernels();
  const Converter converter = converter_for(weight.dtype);
  run_shares({quantized::kConstructor, "quantize", chosen.target},
             packed::threads_for(out, 1 << 13), {weight.rows, weight.columns},
             [&](core::Range rows, int /*worker*/) {
               std::vector<float> floats(weight.columns);
               for (std::int64_t row = rows.begin; row < rows.end; ++row) {
                 converter.to_floats(weight.at(row, 0), weight.columns, floats.data());
                 chosen.quantize_row(floats.data(), row, out);
               }
             });
}

Buffer pack(const quantized::Planes& planes) {
  const packed::Layout layout(planes.format, planes.rows, planes.columns);
  Buffer matrix(layout.bytes());
  run_shares({quantized::kConstructor, "pack", "scalar"}, packed::threads_for(planes, 1 << 16),
             {planes.rows, planes.columns, kBlockColumns}, [&](core::Range rows, int /*worker*/) {
               for (std::int64_t top = rows.begin; top < rows.end; top += kBlockColumns)
                 packed::pack_block(planes, layout, top, static_cast<std::byte*>(matrix.data()));
             });
  return matrix;
}

}  // namespace griffin::nn::cpu
