/// Choosing between values without a branch.
///
/// Code in ec/math takes the same steps and reads the same addresses for all values, unless its
/// name or its field's says `variable`. So a bool that depends on a secret goes only to `select`,
/// `mask_of`, `both` and `either`, never to `if`, `?:`, && or ||.
#pragma once

#include <cstdint>

#include "core/host_device.h"

namespace griffin::ec {

enum class Timing : std::uint8_t { constant, variable };

/// All ones if `condition`, or else zero.
template <class Unsigned>
GRIFFIN_HOST_DEVICE Unsigned mask_of(bool condition) {
  Unsigned mask = 0 - static_cast<Unsigned>(condition);
#ifndef __CUDA_ARCH__
  asm("" : "+r"(mask));  // A compiler that knew it had two values could branch on it.
#endif
  return mask;
}

GRIFFIN_HOST_DEVICE std::uint32_t select(bool condition, std::uint32_t if_true,
                                         std::uint32_t if_false) {
#ifdef __CUDA_ARCH__
  return condition ? if_true : if_false;  // One SEL, for operands that are in registers.
#else
  return if_false ^ (mask_of<std::uint32_t>(condition) & (if_true ^ if_false));
#endif
}

/// && and || without their branch.
GRIFFIN_HOST_DEVICE bool both(bool a, bool b) { return (unsigned{a} & unsigned{b}) != 0; }
GRIFFIN_HOST_DEVICE bool either(bool a, bool b) { return (unsigned{a} | unsigned{b}) != 0; }

}  // namespace griffin::ec
