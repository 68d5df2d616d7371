/// Points and scalars as callers spell them.
#pragma once

#include <cstdint>

#include "ec/math/big_endian.h"
#include "ec/math/group.h"
#include "ec/math/powers.h"
#include "griffin/ec/types.h"

namespace griffin::ec {

inline constexpr std::uint8_t kEvenPrefix = 2;
inline constexpr std::uint8_t kOddPrefix = 3;
inline constexpr std::uint8_t kUncompressedPrefix = 4;

GRIFFIN_HOST_DEVICE bool is_valid_tweak(const Uint256& k) { return is_less(k, group_order()); }

GRIFFIN_HOST_DEVICE bool is_valid_key(const Uint256& k) {
  return both(is_valid_tweak(k), !is_zero(k));
}

/// All that a row makes public. No branch tells apart the causes that it leaves unreported.
GRIFFIN_HOST_DEVICE Status status_of(bool valid_point, bool valid_scalar, bool infinite) {
  const auto code = [](Status status) { return static_cast<Word>(status); };
  const Word of_sum = select(infinite, code(Status::infinity), code(Status::ok));
  const Word of_scalar = select(valid_scalar, of_sum, code(Status::invalid_scalar));
  return static_cast<Status>(select(valid_point, of_scalar, code(Status::invalid_point)));
}

/// Returns whether `bytes` spell a point of the curve. If not, `point` is left meaningless.
/// Points are public, so it branches on their form.
template <class Field>
GRIFFIN_HOST_DEVICE bool decode_point(const std::uint8_t* bytes, Format format,
                                      Affine<Field>& point) {
  const std::uint8_t prefix = format == Format::xonly ? kEvenPrefix : *bytes++;
  const Uint256 x = load_big_endian(bytes);
  point.x = Field::from(x);
  const Field y_squared = square(point.x) * point.x + Field::from({7});
  bool well_formed = is_less(x, field_prime());
  if (format == Format::uncompressed) {
    const Uint256 y = load_big_endian(bytes + sizeof(Uint256));
    point.y = Field::from(y);
    well_formed = well_formed && prefix == kUncompressedPrefix && is_less(y, field_prime());
  } else {
    point.y = square_root_candidate(y_squared);
    point = negate_if(is_odd(canonical(point.y)) != (prefix == kOddPrefix), point);
    well_formed = well_formed && (prefix == kEvenPrefix || prefix == kOddPrefix);
  }
  return well_formed && is_zero(square(point.y) - y_squared);
}

template <class Field>
GRIFFIN_HOST_DEVICE void encode_point(const Affine<Field>& point, Format format,
                                      std::uint8_t* bytes) {
  const Uint256 y = canonical(point.y);
  if (format == Format::compressed) *bytes++ = static_cast<std::uint8_t>(kEvenPrefix | (y[0] & 1));
  if (format == Format::uncompressed) {
    *bytes++ = kUncompressedPrefix;
    store_big_endian(bytes + sizeof(Uint256), y);
  }
  store_big_endian(bytes, canonical(point.x));
}

}  // namespace griffin::ec
