/// BIP 340 and 341 know a key by its x alone, which stands for the point with an even y.
#pragma once

#include "ec/ops/row_step.h"

namespace griffin::ec {

/// Each key's x, where it lies.
inline InputColumn x_of(InputColumn keys, Format format) {
  return {keys.data + (format == Format::xonly ? 0 : 1), keys.stride};
}

/// Keeps each key's format, and an invalid key invalid.
struct MakeKeysEven {
  InputColumn keys;
  Format format;
  std::uint8_t* out;

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t row) const {
    const std::uint8_t* const key = keys[row];
    std::uint8_t* const even = out + row * point_size(format);
    even[0] = format == Format::compressed && key[0] == kOddPrefix ? kEvenPrefix : key[0];
    store_big_endian(even + 1, load_big_endian(key + 1));
    if (format == Format::compressed) return;
    const Uint256 y = load_big_endian(key + 1 + sizeof(Uint256));
    Uint256 negated = field_prime();
    const bool in_range = subtract_from(negated, y) == 0;
    store_big_endian(even + 1 + sizeof(Uint256), select(in_range && is_odd(y), negated, y));
  }
};

/// `product` with an even y for each of its points. `room` holds as many uncompressed points.
inline Multiplication with_even_points(Multiplication product, std::uint8_t* room,
                                       const Context& context) {
  if (product.point_format == Format::xonly) return product;
  run_row_step(context, product.points.is_shared() ? 1 : product.rows,
               MakeKeysEven{product.points, product.point_format, room});
  product.points.data = room;
  return product;
}

}  // namespace griffin::ec
