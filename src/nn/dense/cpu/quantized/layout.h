/// How the CPU stores a quantised matrix: as one stream, in the order that decoding reads it. It is
/// the same for every instruction set.
///
/// A block is kBlockColumns rows of the matrix, filled up with zeros. Within it, a span is the K
/// that shares a scale: a group, or a K-quant's super-block. A span is a header, then its steps.
///
/// A header has these arrays, each with an element for every row, where the format has them:
/// the scale, the zero point, the minimum, every group's scale, and every group's minimum.
///
/// A step is 32 k, filled up with zeros, in as many lines as a code has bits. A line has a 32-bit
/// word for each row. A word's low half holds even k and its high half odd k, so one shift and one
/// mask give a pair of 16-bit integers. Of fp8, a step is instead a byte for each row, k after k.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "nn/dense/cpu/blocking.h"
#include "nn/dense/quantized/planes.h"

namespace griffin::nn::cpu::packed {

inline constexpr std::int64_t kStepK = 32;
inline constexpr int kStepPairs = kStepK / 2;
inline constexpr std::int64_t kLineBytes = kBlockColumns * sizeof(std::uint32_t);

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
  std::int64_t steps;  ///< In a block.
  std::int64_t span_steps;
  std::int64_t span_groups;

  // Offsets into a header, in bytes.
  std::int64_t zero_points;
  std::int64_t minimums;
  std::int64_t group_scales;
  std::int64_t group_minimums;
  std::int64_t header_bytes;

  Layout(const Quantization& format, std::int64_t k)
      : format(format),
        bits(quantized::code_bits(format.scheme)),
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
  [[nodiscard]] std::int64_t block_bytes() const {
    return core::ceil_div(steps, span_steps) * header_bytes + steps * step_bytes();
  }
};

/// A step of a block. `Byte` is std::byte, or const.
template <class Byte>
class BasicCursor {
 public:
  /// At the first step of the block that has this row.
  BasicCursor(const Layout& layout, Byte* matrix, std::int64_t row)
      : layout_(&layout), header_(matrix + row / kBlockColumns * layout.block_bytes()) {}

  [[nodiscard]] const Layout& layout() const { return *layout_; }
  [[nodiscard]] Byte* header() const { return header_; }
  [[nodiscard]] Byte* codes() const {
    return header_ + layout_->header_bytes + step_in_span_ * layout_->step_bytes();
  }
  [[nodiscard]] std::int64_t step_in_span() const { return step_in_span_; }

  void advance() {
    if (++step_in_span_ < layout_->span_steps) return;
    header_ = codes();
    step_in_span_ = 0;
  }

 private:
  const Layout* layout_;
  Byte* header_;
  std::int64_t step_in_span_ = 0;
};

using Cursor = BasicCursor<const std::byte>;

}  // namespace griffin::nn::cpu::packed
