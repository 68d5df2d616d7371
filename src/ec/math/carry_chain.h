/// 32-bit arithmetic through a carry flag. This is the only PTX in the curve code; the host runs
/// the same steps on an ordinary variable, so that tests without a GPU cover what is built on it.
#pragma once

#include <cassert>
#include <cstdint>

#include "core/host_device.h"

namespace griffin::ec {

using Word = std::uint32_t;

// The GPU has one flag, so finish one chain before starting another. The statements are volatile to
// keep them in order. A chain knows at compile time which step is its first, once loops unroll.

/// Adds numbers of several words, least significant first.
class CarryChain {
 public:
  /// a + b + carry.
  GRIFFIN_HOST_DEVICE Word add(Word a, Word b) {
#ifdef __CUDA_ARCH__
    Word sum;
    if (started_) {
      asm volatile("addc.cc.u32 %0, %1, %2;" : "=r"(sum) : "r"(a), "r"(b));
    } else {
      asm volatile("add.cc.u32 %0, %1, %2;" : "=r"(sum) : "r"(a), "r"(b));
    }
    started_ = true;
    return sum;
#else
    const std::uint64_t sum = std::uint64_t{a} + b + carry_;
    carry_ = static_cast<Word>(sum >> 32);
    return static_cast<Word>(sum);
#endif
  }

  /// (high, low) += a·b + carry: one IMAD.WIDE instruction.
  GRIFFIN_HOST_DEVICE void add_product(Word& low, Word& high, Word a, Word b) {
#ifdef __CUDA_ARCH__
    if (started_) {
      asm volatile("madc.lo.cc.u32 %0, %2, %3, %0; madc.hi.cc.u32 %1, %2, %3, %1;"
                   : "+r"(low), "+r"(high)
                   : "r"(a), "r"(b));
    } else {
      asm volatile("mad.lo.cc.u32 %0, %2, %3, %0; madc.hi.cc.u32 %1, %2, %3, %1;"
                   : "+r"(low), "+r"(high)
                   : "r"(a), "r"(b));
    }
    started_ = true;
#else
    const std::uint64_t product = std::uint64_t{a} * b;
    low = add(low, static_cast<Word>(product));
    high = add(high, static_cast<Word>(product >> 32));
#endif
  }

  /// Ends the chain with its carry, 0 or 1.
  GRIFFIN_HOST_DEVICE Word carry() { return add(0, 0); }

 private:
#ifdef __CUDA_ARCH__
  bool started_ = false;
#else
  Word carry_ = 0;
#endif
};

/// Subtracts numbers of several words, least significant first.
class BorrowChain {
 public:
  /// a - b - borrow.
  GRIFFIN_HOST_DEVICE Word subtract(Word a, Word b) {
#ifdef __CUDA_ARCH__
    Word difference;
    if (started_) {
      asm volatile("subc.cc.u32 %0, %1, %2;" : "=r"(difference) : "r"(a), "r"(b));
    } else {
      asm volatile("sub.cc.u32 %0, %1, %2;" : "=r"(difference) : "r"(a), "r"(b));
    }
    started_ = true;
    return difference;
#else
    const std::uint64_t difference = std::uint64_t{a} - b - borrow_;
    borrow_ = static_cast<Word>(difference >> 63);
    return static_cast<Word>(difference);
#endif
  }

  /// Ends the chain with all ones if it borrowed, or else zero.
  GRIFFIN_HOST_DEVICE Word borrow_mask() { return subtract(0, 0); }

 private:
#ifdef __CUDA_ARCH__
  bool started_ = false;
#else
  Word borrow_ = 0;
#endif
};

/// The low word of (high, low) >> shift, for a shift below 32.
GRIFFIN_HOST_DEVICE Word shift_pair_right(Word low, Word high, int shift) {
  assert(shift >= 0 && shift < 32);
#ifdef __CUDA_ARCH__
  return __funnelshift_r(low, high, shift);
#else
  return static_cast<Word>(((std::uint64_t{high} << 32) | low) >> shift);
#endif
}

}  // namespace griffin::ec
