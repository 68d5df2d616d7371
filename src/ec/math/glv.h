/// Halving the length of a scalar: Gallant, Lambert and Vanstone, "Faster point multiplication on
/// elliptic curves with efficient endomorphisms", 2001.
///
/// λ is a cube root of 1 modulo n, β is one modulo p, and λ·(x, y) = (β·x, y) costs a single
/// multiplication. So k·P = k₀·P + k₁·(λ·P), where the two short products share their doublings.
#pragma once

#include <array>

#include "ec/math/scalar.h"

namespace griffin::ec {

GRIFFIN_HOST_DEVICE constexpr Uint256 glv_beta() {
  return {0x719501ee, 0xc1396c28, 0x12f58995, 0x9cf04975,
          0xac3434e9, 0x6e64479e, 0x657c0710, 0x7ae96a2b};
}

/// Both halves lie within ±2^kHalfBits.
inline constexpr int kHalfBits = 129;

GRIFFIN_HOST_DEVICE bool is_half(const ShortScalar& a) {
  const std::int32_t above = static_cast<std::int32_t>(a.words.back()) >> (kHalfBits % 32);
  return is_odd(a) && (above == 0 || above == -1);
}

/// k₀ and k₁, both odd, with k₀ + k₁·λ = k (mod n). k is any 256-bit number.
GRIFFIN_HOST_DEVICE std::array<ShortScalar, 2> glv_split(const Uint256& k) {
  // The pairs (a, -b) and (a + b, a) both stand for zero, and a² + ab + b² = n. So (k, 0) is k·a/n
  // of the first plus k·b/n of the second, and taking away whole multiples leaves a short pair.
  const ShortScalar a{{0x9284eb15, 0xe86c90e4, 0xa7d46bcd, 0x3086d221}};
  const ShortScalar b{{0x0abfe4c3, 0x6f547fa9, 0x010e8828, 0xe4437ed6}};
  const ShortScalar a_over_n{{0x3daa8a14, 0x9284eb15, 0xe86c90e4, 0xa7d46bcd, 0x3086d221}};
  const ShortScalar b_over_n{{0x221208ac, 0x0abfe4c4, 0x6f547fa9, 0x010e8828, 0xe4437ed6}};

  // a and b are odd, so these parities make both halves odd. Each count is then off by up to one,
  // which leaves at most 2a + b < 1.3·2^128.
  const ShortScalar first = round_to_parity(times_fraction(k, a_over_n), !is_odd(k));
  const ShortScalar second = round_to_parity(times_fraction(k, b_over_n), is_odd(k));
  const ShortScalar low{{k[0], k[1], k[2], k[3], k[4]}};
  const std::array halves{low - first * a - second * (a + b), first * b - second * a};
  assert(is_half(halves[0]) && is_half(halves[1]));
  return halves;
}

}  // namespace griffin::ec
