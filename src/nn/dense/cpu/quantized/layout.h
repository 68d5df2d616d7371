/// How the CPU stores a quantised matrix. It is the same for every instruction set.
///
/// A block is kBlockColumns rows of the matrix, filled up with zeros, and has four panels. Memory
/// delivers several streams a third faster than one, so there are five, each in the order that
/// decoding reads it: the codes of every block's first panel, of every second panel, and so on, and
/// then the headers.
///
/// A step is 32 k, filled up with zeros. A panel's step has as many lines as a code has bits, and a
/// line has a 32-bit word for each row. A word's low half holds even k and its high half odd k, so
/// a shift and a mask give a pair of 16-bit integers. Of fp8, a step is instead a byte for each
/// row, k after k.
///
/// A header serves a span, which is a group or a K-quant's super-block. It has these arrays, each
/// with an element for every row of the block, where the format has them: the scale, the zero
/// point, the minimum, every group's scale, and every group's minimum.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "nn/dense/cpu/blocking.h"
#include "nn/dense/quantized/planes.h"

namespace griffin::nn::cpu::packed {

inline constexpr std::int64_t kStepK = 32;
inline constexpr int kStepPairs = kStepK / 2;
inline constexpr std::int64_t kLineBytes = kPanelColumns * sizeof(std::uint32_t);
inline constexpr std::int64_t kBlockPanels = kBlockColumns / kPanelColumns;

/// Some of the bits of every code in a step. Codes of 5 and 6 bits have two fields.
struct Field {
  int width;
  int first_line;

  /// Where a pair's bits are. Its neighbour's are 8 higher, so packing moves whole bytes.
  [[nodiscard]] constexpr int line(int pair) const { return first_line + pair / 2 * width / 8; }
  [[nodiscard]] constexpr int shift(int pair) const { return pair / 2 * width % 8 + pair % 2 * 8; }
};

constexpr Field low_field(int bits) { return {bits == 8 ? 8 : 4, 0}; }

/// Its width may be 0.
constexpr Field high_field(int bits) { return {bits - low_field(bits).width, 4}; }

struct Layout {
  Quantization format;
  int bits;
  std::int64_t blocks;
  std::int64_t steps;  ///< In a block.
  std::int64_t span_steps;
  std::int64_t span_groups;

  // Offsets into a header, in bytes.
  std::int64_t zero_points;
  std::int64_t minimums;
  std::int64_t group_scales;
  std::int64_t group_minimums;
  std::int64_t header_bytes;

  Layout(const Quantization& format, std::int64_t n, std::int64_t k)
      : format(format),
        bits(quantized::code_bits(format.scheme)),
        blocks(core::ceil_div(n, kBlockColumns)),
        steps(core::ceil_div(k, kStepK)),
        span_steps(is_k_quant()                ? quantized::kSuperBlock / kStepK
                   : format.group == kWholeRow ? steps
                                               : format.group / kStepK),
        span_groups(is_k_quant() ? quantized::kSuperBlock / format.group : 1),
        zero_points(kBlockColumns * element_size(format.scale_dtype)),
        minimums(zero_points + (format.zero_points ? kBlockColumns : 0)),
        group_scales(minimums + (has_minimums() ? kBlockColumns * sizeof(core::Float16) : 0)),
        group_minimums(group_scales + (is_k_quant() ? kBlockColumns * span_groups : 0)),
        header_bytes(group_minimums + (has_minimums() ? kBlockColumns * span_groups : 0)) {}

  [[nodiscard]] bool is_k_quant() const { return quantized::is_k_quant(format.scheme); }
  [[nodiscard]] bool has_minimums() const { return quantized::has_minimums(format.scheme); }
  [[nodiscard]] std::int64_t step_bytes() const { return bits * kLineBytes; }
  [[nodiscard]] std::int64_t stream_bytes() const { return blocks * steps * step_bytes(); }
  [[nodiscard]] std::int64_t spans() const { return core::ceil_div(steps, span_steps); }
  [[nodiscard]] std::int64_t bytes() const {
    return kBlockPanels * stream_bytes() + blocks * spans() * header_bytes;
  }
};

/// A step of a block. `Byte` is std::byte, or const.
template <class Byte>
class BasicCursor {
 public:
  /// At the first step of the block that has this row.
  BasicCursor(const Layout& layout, Byte* matrix, std::int64_t row)
      : layout_(&layout),
        stream_bytes_(layout.stream_bytes()),
        codes_(matrix + row / kBlockColumns * layout.steps * layout.step_bytes()),
        header_(matrix + kBlockPanels * stream_bytes_ +
                row / kBlockColumns * layout.spans() * layout.header_bytes) {}

  [[nodiscard]] const Layout& layout() const { return *layout_; }
  [[nodiscard]] Byte* header() const { return header_; }
  [[nodiscard]] std::int64_t step_in_span() const { return step_in_span_; }

  /// The first element of one of the block's rows: a word, or of fp8 a byte.
  template <class Element = std::uint32_t>
  [[nodiscard]] Byte* codes(std::size_t lane) const {
    return codes_ + lane / kPanelColumns * stream_bytes_ + lane % kPanelColumns * sizeof(Element);
  }

  void advance() {
    codes_ += layout_->step_bytes();
    if (++step_in_span_ < layout_->span_steps) return;
    header_ += layout_->header_bytes;
    step_in_span_ = 0;
  }

 private:
  const Layout* layout_;
  std::int64_t stream_bytes_;
  Byte* codes_;
  Byte* header_;
  std::int64_t step_in_span_ = 0;
};

using Cursor = BasicCursor<const std::byte>;

}  // namespace griffin::nn::cpu::packed
