/// Packs and expands a weight a slice at a time. One source for the host and the GPU.
#pragma once

#include "nn/dense/cuda/quantized/layout.h"

namespace griffin::nn::tiled {

struct alignas(kChunkBytes) Chunk {
  std::uint8_t bytes[kChunkBytes];
};

/// Where the parts of one row's slice lie, in bytes.
struct SlicePlace {
  /// `slice` counts along the whole row.
  GRIFFIN_HOST_DEVICE SlicePlace(const Layout& layout, std::int64_t row, std::int64_t slice)
      : lower(static_cast<int>(row / kOctet % 2)) {
    const auto in_octet = static_cast<int>(row % kOctet);
    const auto in_tile = static_cast<int>(slice % kSlices);
    const std::int64_t record = layout.record_offset(slice / kSlices, row / kStripRows);
    const int pair = layout.pair_index(in_octet, in_tile);
    const bool is_wide = layout.scales == Scales::float32 || layout.scales == Scales::whole_row;
    chunk = layout.tile_offset(slice / kSlices, row / kStripRows) +
            chunk_offset(in_octet, in_tile) +
            (layout.codes == Codes::nibbles ? 0 : lower * kOctetBytes);
    scale = record +
            (layout.scales >= Scales::super_block ? in_octet : pair) * layout.pair_bytes() +
            lower * (is_wide ? 4 : 2);
    small =
        record + layout.small_at + pair * (layout.scales == Scales::with_minimums ? 4 : 2) + lower;
    dtype = is_wide                             ? DType::float32
            : layout.scales == Scales::bfloat16 ? DType::bfloat16
                                                : DType::float16;
  }

  [[nodiscard]] GRIFFIN_HOST_DEVICE std::int64_t minimum() const { return scale + 4; }
  [[nodiscard]] GRIFFIN_HOST_DEVICE std::int64_t group_minimum() const { return small + 2; }

  int lower;  ///< 1 in a strip's second octet.
  std::int64_t chunk;
  std::int64_t scale;
  std::int64_t small;  ///< The zero point, or a K-quant's group scale.
  DType dtype;         ///< Of the scale.
};

/// Beyond the weight's edges they are zeros.
GRIFFIN_HOST_DEVICE void pack_constants(const quantized::Planes& planes, const Layout& layout,
                                        std::int64_t row, std::int64_t slice, std::uint8_t* out) {
  const SlicePlace place(layout, row, slice);
  const std::int64_t group = slice * kSliceColumns / planes.group_size;
  const bool exists = row < planes.rows && group < planes.groups;
  const auto copy = [&]<class Bits>(std::int64_t to, const Bits* plane, std::int64_t index) {
    if (plane != nullptr) *reinterpret_cast<Bits*>(out + to) = exists ? plane[index] : Bits{};
  };
  const std::int64_t index = row * planes.groups + group;
  const std::int64_t outer =
      planes.group_scales != nullptr ? planes.super_block(row, group) : index;
  if (place.dtype == DType::float32) {
    *reinterpret_cast<float*>(out + place.scale) = exists ? planes.scale(row, group) : 0;
  } else if (place.dtype == DType::float16) {
    copy(place.scale, static_cast<const core::Float16*>(planes.scales), outer);
  } else {
    copy(place.scale, static_cast<const core::BFloat16*>(planes.scales), outer);
  }
  copy(place.minimum(), planes.minimums, outer);
  copy(place.small, planes.zero_points, index);
  copy(place.small, planes.group_scales, index);
  copy(place.group_minimum(), planes.group_minimums, index);
}

/// Writes a slice of rows `row` and `row` + 8, and their constants if it starts a group or a
/// record.
GRIFFIN_HOST_DEVICE void pack_slice(const quantized::Planes& planes, const Layout& layout,
                                    std::int64_t row, std::int64_t slice, std::uint8_t* out) {
  const std::int64_t period = std::int64_t{1} << (layout.tile_shift + layout.slice_shift);
  Chunk chunk{};
  GRIFFIN_NO_UNROLL
  for (int lower = 0; lower < 2; ++lower, row += kOctet) {
    const bool shares = lower != 0 && layout.codes == Codes::nibbles;
    GRIFFIN_UNROLL
    for (int i = 0; i < kSliceColumns; ++i) {
      const std::int64_t column = slice * kSliceColumns + i;
      const bool exists = row < planes.rows && column < planes.columns;
      const int code = exists ? planes.codes[row * planes.columns + column] : 0;
      std::uint8_t& byte = chunk.bytes[byte_in_chunk(i)];
      byte = static_cast<std::uint8_t>(shares ? byte | code << 4 : code);
    }
    *reinterpret_cast<Chunk*>(out + SlicePlace(layout, row, slice).chunk) = chunk;
    if ((slice & (period - 1)) == 0) pack_constants(planes, layout, row, slice, out);
  }
}

/// As Planes::value.
GRIFFIN_HOST_DEVICE void expand_slice(const std::uint8_t* weight, const Layout& layout,
                                      std::int64_t row, std::int64_t slice,
                                      float (&values)[kSliceColumns]) {
  const SlicePlace place(layout, row, slice);
  float scale = quantized::float_at(weight + place.scale, place.dtype, 0);
  float minimum = 0;
  if (layout.scales >= Scales::super_block)
    scale *= static_cast<float>(static_cast<std::int8_t>(weight[place.small]));
  if (layout.scales == Scales::with_minimums) {
    minimum = quantized::float_at(weight + place.minimum(), DType::float16, 0) *
              static_cast<float>(weight[place.group_minimum()]);
  }
  const int zero_point = layout.has_zero_points ? weight[place.small] : layout.default_zero_point;
  const Chunk chunk = *reinterpret_cast<const Chunk*>(weight + place.chunk);
  GRIFFIN_UNROLL
  for (int i = 0; i < kSliceColumns; ++i) {
    const std::uint8_t byte = chunk.bytes[byte_in_chunk(i)];
    const int code = layout.codes == Codes::nibbles ? byte >> 4 * place.lower & 15 : byte;
    const float steps = layout.codes == Codes::fp8 ? quantized::widen_fp8(byte)
                                                   : static_cast<float>(code - zero_point);
    values[i] = scale * steps - minimum;
  }
}

}  // namespace griffin::nn::tiled
