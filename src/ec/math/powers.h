/// Field operations that are fixed powers, for any field type.
#pragma once

#include "core/host_device.h"

namespace griffin::ec {
namespace detail {

/// base^(2^count) · factor: appends `count` bits, spelling the exponent of `factor`, to an
/// exponent.
template <class Field>
GRIFFIN_HOST_DEVICE Field append_bits(Field base, int count, const Field& factor) {
  GRIFFIN_NO_UNROLL
  for (int i = 0; i < count; ++i) base = square(base);
  return base * factor;
}

/// Both exponents below start with 223 ones, a zero and 22 ones. `ones_k` is a^(2^k - 1).
template <class Field>
GRIFFIN_HOST_DEVICE Field leading_power(const Field& a, const Field& ones_2) {
  const Field ones_3 = append_bits(ones_2, 1, a);
  const Field ones_9 = append_bits(append_bits(ones_3, 3, ones_3), 3, ones_3);
  const Field ones_11 = append_bits(ones_9, 2, ones_2);
  const Field ones_22 = append_bits(ones_11, 11, ones_11);
  const Field ones_44 = append_bits(ones_22, 22, ones_22);
  const Field ones_88 = append_bits(ones_44, 44, ones_44);
  const Field ones_220 = append_bits(append_bits(ones_88, 88, ones_88), 44, ones_44);
  return append_bits(append_bits(ones_220, 3, ones_3), 23, ones_22);
}

}  // namespace detail

/// a^(p-2), which is 1/a, or 0 for 0. 15M + 255S.
template <class Field>
GRIFFIN_HOST_DEVICE Field invert_by_fermat(const Field& a) {
  using detail::append_bits;
  const Field ones_2 = square(a) * a;
  const Field leading = detail::leading_power(a, ones_2);
  return append_bits(append_bits(append_bits(leading, 5, a), 3, ones_2), 2, a);
}

/// a^((p+1)/4): a square root of `a` if it has one, or else of -a. 13M + 253S.
template <class Field>
GRIFFIN_HOST_DEVICE Field square_root_candidate(const Field& a) {
  const Field ones_2 = square(a) * a;
  return square(square(detail::append_bits(detail::leading_power(a, ones_2), 6, ones_2)));
}

}  // namespace griffin::ec
