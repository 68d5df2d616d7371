/// Each operation of the lanes' field alone, on a pack of rows.
#pragma once

#include <array>
#include <cstdint>

#include "ec/cpu/lanes/kernels.h"

namespace griffin::ec::cpu::lanes {

using SignedLimbs = std::array<std::int64_t, 5>;

struct ProbeRow {
  SignedLimbs a, b, c, d;

  Uint256 same, reloaded, negation, half, square, sum, difference, product, difference_of_products,
      selected, negated_if;
  SignedLimbs product_limbs;
  bool is_zero;
};

using ProbePack = std::array<ProbeRow, kPackRows>;

// The mask of `selected` and `negated_if` is whether c's lowest limb is even.
namespace ifma {
void probe(ProbePack& rows);
}
namespace twin {
void probe(ProbePack& rows);
}

}  // namespace griffin::ec::cpu::lanes
