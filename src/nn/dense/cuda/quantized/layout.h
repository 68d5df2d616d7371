/// How a quantised weight lies on a GPU. One source for the host and the GPU.
///
/// The codes come in tiles of 16 rows, a strip, by 64 columns, a k-tile. The tiles of one k-tile
/// are adjacent, strip after strip, so whatever a warp or a block multiplies at once is one run of
/// bytes, and the whole GPU sweeps the weight from its start to its end. Records of scales and zero
/// points follow in the same order, one for a tile or, with longer groups, for several.
///
/// A tile is made of 16-byte chunks. Each holds 16 columns, a slice, of one row; or with 4 bits, of
/// rows r and r + 8 in its low and high nibbles. Each word of a chunk is then one lane's part of an
/// MMA's A operand. The chunks are in TMA's 64-byte swizzle, so no read has a bank conflict.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "nn/dense/quantized/planes.h"

namespace griffin::nn::tiled {

inline constexpr int kOctet = 8;
inline constexpr int kStripRows = 2 * kOctet;
inline constexpr int kSliceColumns = 16;
inline constexpr int kSlices = 4;
inline constexpr int kTileColumns = kSlices * kSliceColumns;
inline constexpr int kChunkBytes = 16;
inline constexpr int kOctetBytes = kOctet * kSlices * kChunkBytes;

/// Codes of 5 and 6 bits take a byte.
enum class Codes : std::uint8_t { nibbles, bytes, fp8 };

constexpr int tile_bytes(Codes codes) { return (codes == Codes::nibbles ? 1 : 2) * kOctetBytes; }

/// What a record starts with. Rows r and r + 8 are always side by side in it.
enum class Scales : std::uint8_t {
  bfloat16,
  float16,
  float32,
  whole_row,      ///< float32 too. The kernels apply them to the sums.
  super_block,    ///< q6_k's float16 scales. Its groups' follow, in the place of zero points.
  with_minimums,  ///< Likewise for q4_k and q5_k, with a pair of minimums after each pair of
                  ///< scales.
};

/// Within an octet of rows.
constexpr int chunk_offset(int row, int slice) {
  return (row * kSlices + (slice ^ row / 2)) * kChunkBytes;
}

/// Word t of a chunk has columns 2t, 2t + 8, 2t + 1 and 2t + 9.
constexpr int byte_in_chunk(int column) { return column % kOctet * 2 + column / kOctet; }

struct Layout {
  std::int64_t strips;
  std::int64_t k_tiles;
  Codes codes;
  Scales scales;
  bool has_zero_points;
  int default_zero_point;
  int tile_shift;    ///< A k-tile's record is its index, shifted right by this.
  int slice_shift;   ///< Likewise, a slice's group within the record.
  int small_at = 0;  ///< Where a record's one-byte values start.
  int record_bytes = 0;
  std::int64_t records_at = 0;

  Layout(const Quantization& format, std::int64_t rows, std::int64_t columns)
      : strips(core::ceil_div(rows, kStripRows)),
        // The fp8 tensor cores take two at a time.
        k_tiles(
            core::round_up(core::ceil_div(columns, kTileColumns), format.fp8_activations ? 2 : 1)),
        codes(codes_of(format.scheme)),
        scales(scales_of(format)),
        has_zero_points(format.zero_points),
        default_zero_point(quantized::default_zero_point(format.scheme)),
        tile_shift(std::max(log_of_group(format) - 6, 0)),
        slice_shift(std::min(log_of_group(format) - 4, 2)) {
    const int groups = kSlices >> slice_shift;
    const bool is_k_quant = quantized::is_k_quant(format.scheme);
    small_at = (is_k_quant ? 1 : groups) * kOctet * pair_bytes();
    const int small = scales == Scales::with_minimums ? 2 : int{is_k_quant || has_zero_points};
    record_bytes = small_at + groups * kStripRows * small;
    records_at = k_tiles * strips * tile_bytes(codes);
  }

  [[nodiscard]] std::int64_t bytes() const { return record_offset(k_tiles - 1, strips); }

  [[nodiscard]] constexpr std::int64_t tile_offset(std::int64_t k_tile, std::int64_t strip) const {
    return (k_tile * strips + strip) * tile_bytes(codes);
  }

  [[nodiscard]] constexpr std::int64_t record_offset(std::int64_t k_tile,
                                                     std::int64_t strip) const {
    return records_at + ((k_tile >> tile_shift) * strips + strip) * record_bytes;
  }

  /// Of the scales of two rows, with any minimums.
  [[nodiscard]] constexpr int pair_bytes() const {
    return scales <= Scales::float16 || scales == Scales::super_block ? 4 : 8;
  }

  /// Counts the pairs of rows in a record. `row` is below 8.
  [[nodiscard]] constexpr int pair_index(int row, int slice) const {
    return (slice >> slice_shift) * kOctet + row;
  }

 private:
  static int log_of_group(const Quantization& format) {
    if (format.group == kWholeRow) return 6 + 30;
    return std::countr_zero(static_cast<std::uint64_t>(format.group));
  }

  static Codes codes_of(Scheme scheme) {
    if (scheme == Scheme::fp8) return Codes::fp8;
    return quantized::code_bits(scheme) == 4 ? Codes::nibbles : Codes::bytes;
  }

  static Scales scales_of(const Quantization& format) {
    if (quantized::has_minimums(format.scheme)) return Scales::with_minimums;
    if (quantized::is_k_quant(format.scheme)) return Scales::super_block;
    if (format.group == kWholeRow) return Scales::whole_row;
    if (format.scale_dtype == DType::float32) return Scales::float32;
    return format.scale_dtype == DType::float16 ? Scales::float16 : Scales::bfloat16;
  }
};

}  // namespace griffin::nn::tiled
