/// The carry chains under Field64, twice over: in plain C++, and in x86-64's mulx, adcx and adox.
#pragma once

#include <array>
#include <cstdint>

#include "core/host_device.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace griffin::ec::cpu {

using Limb = std::uint64_t;
using Limbs = std::array<Limb, 4>;  ///< Least significant first.

struct WideLimbs {
  Limbs low, high;
};

struct PortableLimbs {
  using Pair = unsigned __int128;

  static constexpr const char* kName = "portable";
  static bool is_supported() { return true; }

  /// a += b. Returns all ones if it carried, or else zero.
  static Limb add(Limbs& a, const Limbs& b) {
    Pair sum = 0;
    for (int i = 0; i < 4; ++i) {
      sum = (sum >> 64) + a[i] + b[i];
      a[i] = static_cast<Limb>(sum);
    }
    return 0 - static_cast<Limb>(sum >> 64);
  }

  /// a -= b. Returns all ones if it borrowed, or else zero.
  static Limb subtract(Limbs& a, const Limbs& b) {
    Pair difference = 0;
    for (int i = 0; i < 4; ++i) {
      difference = Pair{a[i]} - b[i] - (difference >> 127);
      a[i] = static_cast<Limb>(difference);
    }
    return static_cast<Limb>(difference >> 64);
  }

  /// (high, low) += a, which must not overflow.
  GRIFFIN_HOST_DEVICE static void add_limb(Limb& low, Limb& high, Limb a) {
    const Pair sum = Pair{low} + a;
    low = static_cast<Limb>(sum);
    high += static_cast<Limb>(sum >> 64);
  }

  /// (high, low) += a·b. Returns whether it carried.
  GRIFFIN_HOST_DEVICE static bool add_product(Limb& low, Limb& high, Limb a, Limb b) {
    const Pair product = Pair{a} * b;
    const Pair sum = (Pair{high} << 64 | low) + product;
    low = static_cast<Limb>(sum);
    high = static_cast<Limb>(sum >> 64);
    return sum < product;
  }

  /// sum += a·factor. Returns the fifth limb.
  static Limb add_row(Limbs& sum, const Limbs& a, Limb factor) {
    Pair column = 0;
    for (int i = 0; i < 4; ++i) {
      column = Pair{a[i]} * factor + sum[i] + static_cast<Limb>(column >> 64);
      sum[i] = static_cast<Limb>(column);
    }
    return static_cast<Limb>(column >> 64);
  }

  // Not inlined: a hundred copies of it would triple the time to compile the back end.
  [[gnu::noinline]] static WideLimbs product(const Limbs& a, const Limbs& b) {
    WideLimbs wide{};
    for (int i = 0; i < 4; ++i) {
      const Limb top = add_row(wide.high, a, b[i]);
      wide.low[i] = wide.high[0];
      wide.high = {wide.high[1], wide.high[2], wide.high[3], top};
    }
    return wide;
  }

  GRIFFIN_HOST_DEVICE static WideLimbs square(const Limbs& a) { return product(a, a); }
};

#if defined(__x86_64__) && defined(NDEBUG)  // A debug build can't spare the registers.
#define GRIFFIN_ADX_LIMBS
/// As PortableLimbs. adcx and adox carry through different flags, so the low and the high halves of
/// a row's products are added in two chains at once. Compilers don't emit them.
struct AdxLimbs {
  static constexpr const char* kName = "mulx/adx";

  static bool is_supported() {
    static const bool supported = [] {
      unsigned unused = 0;
      unsigned features = 0;
      __get_cpuid_count(7, 0, &unused, &features, &unused, &unused);
      return (features & bit_BMI2) != 0 && (features & bit_ADX) != 0;
    }();
    return supported;
  }

  // clang-format off
  GRIFFIN_HOST_DEVICE static Limb add(Limbs& a, const Limbs& b) {
    Limb mask = 0;
    asm("addq %[b0], %[a0]; adcq %[b1], %[a1]; adcq %[b2], %[a2]; adcq %[b3], %[a3];"
        "sbbq %[mask], %[mask]"
        : [a0] "+&r"(a[0]), [a1] "+&r"(a[1]), [a2] "+&r"(a[2]), [a3] "+&r"(a[3]), [mask] "=r"(mask)
        : [b0] "rme"(b[0]), [b1] "rme"(b[1]), [b2] "rme"(b[2]), [b3] "rme"(b[3])
        : "cc");
    return mask;
  }

  GRIFFIN_HOST_DEVICE static Limb subtract(Limbs& a, const Limbs& b) {
    Limb mask = 0;
    asm("subq %[b0], %[a0]; sbbq %[b1], %[a1]; sbbq %[b2], %[a2]; sbbq %[b3], %[a3];"
        "sbbq %[mask], %[mask]"
        : [a0] "+&r"(a[0]), [a1] "+&r"(a[1]), [a2] "+&r"(a[2]), [a3] "+&r"(a[3]), [mask] "=r"(mask)
        : [b0] "rme"(b[0]), [b1] "rme"(b[1]), [b2] "rme"(b[2]), [b3] "rme"(b[3])
        : "cc");
    return mask;
  }

  GRIFFIN_HOST_DEVICE static void add_limb(Limb& low, Limb& high, Limb a) {
    asm("addq %[a], %[low]; adcq $0, %[high]" : [low] "+r"(low), [high] "+r"(high) : [a] "r"(a) : "cc");
  }

  GRIFFIN_HOST_DEVICE static bool add_product(Limb& low, Limb& high, Limb a, Limb b) {
    Limb lo = 0;
    Limb hi = 0;
    bool carry = false;
    asm("mulxq %[a], %[lo], %[hi]; addq %[lo], %[low]; adcq %[hi], %[high]"
        : [low] "+r"(low), [high] "+r"(high), [lo] "=&r"(lo), [hi] "=&r"(hi), "=@ccc"(carry)
        : [a] "r"(a), "d"(b));
    return carry;
  }

  GRIFFIN_HOST_DEVICE static Limb add_row(Limbs& sum, const Limbs& a, Limb factor) {
    Limb lo = 0;
    Limb hi = 0;
    Limb top = 0;
    asm("xorl %k[top], %k[top];"
        "mulxq %[a0], %[lo], %[hi]; adcxq %[lo], %[s0]; adoxq %[hi], %[s1];"
        "mulxq %[a1], %[lo], %[hi]; adcxq %[lo], %[s1]; adoxq %[hi], %[s2];"
        "mulxq %[a2], %[lo], %[hi]; adcxq %[lo], %[s2]; adoxq %[hi], %[s3];"
        "mulxq %[a3], %[lo], %[hi]; adcxq %[lo], %[s3]; adoxq %[top], %[hi];"
        "adcxq %[hi], %[top]"
        : [s0] "+&r"(sum[0]), [s1] "+&r"(sum[1]), [s2] "+&r"(sum[2]), [s3] "+&r"(sum[3]),
          [top] "=&r"(top), [lo] "=&r"(lo), [hi] "=&r"(hi)
        : [a0] "rm"(a[0]), [a1] "rm"(a[1]), [a2] "rm"(a[2]), [a3] "rm"(a[3]), "d"(factor)
        : "cc");
    return top;
  }

  GRIFFIN_HOST_DEVICE static WideLimbs product(const Limbs& a, const Limbs& b) {
    Limb lowest = 0;
    Limb lo = 0;
    Limbs first;
    asm("mulxq %[a0], %[w0], %[w1];"
        "mulxq %[a1], %[lo], %[w2]; addq %[lo], %[w1];"
        "mulxq %[a2], %[lo], %[w3]; adcq %[lo], %[w2];"
        "mulxq %[a3], %[lo], %[w4]; adcq %[lo], %[w3]; adcq $0, %[w4]"
        : [w0] "=&r"(lowest), [w1] "=&r"(first[0]), [w2] "=&r"(first[1]), [w3] "=&r"(first[2]),
          [w4] "=&r"(first[3]), [lo] "=&r"(lo)
        : [a0] "rm"(a[0]), [a1] "rm"(a[1]), [a2] "rm"(a[2]), [a3] "rm"(a[3]), "d"(b[0])
        : "cc");
    const Limb fifth = add_row(first, a, b[1]);
    Limbs second{first[1], first[2], first[3], fifth};
    const Limb sixth = add_row(second, a, b[2]);
    Limbs third{second[1], second[2], second[3], sixth};
    const Limb seventh = add_row(third, a, b[3]);
    return {{lowest, first[0], second[0], third[0]}, {third[1], third[2], third[3], seventh}};
  }

  /// The six cross terms, doubled in one chain while the other adds the four squares.
  GRIFFIN_HOST_DEVICE static WideLimbs square(const Limbs& a) {
    WideLimbs wide;
    Limb lo = 0;
    Limb hi = 0;
    asm("movq %[a0], %%rdx; mulxq %[a1], %[w1], %[w2];"
        "mulxq %[a2], %[lo], %[w3]; addq %[lo], %[w2];"
        "mulxq %[a3], %[lo], %[w4]; adcq %[lo], %[w3];"
        "movq %[a3], %%rdx; mulxq %[a1], %[lo], %[w5]; adcq %[lo], %[w4];"
        "mulxq %[a2], %[lo], %[w6]; adcq %[lo], %[w5]; adcq $0, %[w6];"
        "movq %[a1], %%rdx; mulxq %[a2], %[lo], %[hi];"
        "addq %[lo], %[w3]; adcq %[hi], %[w4]; adcq $0, %[w5]; adcq $0, %[w6];"
        "xorl %k[w7], %k[w7];"
        "movq %[a0], %%rdx; mulxq %%rdx, %[w0], %[hi]; adcxq %[w1], %[w1]; adoxq %[hi], %[w1];"
        "movq %[a1], %%rdx; mulxq %%rdx, %[lo], %[hi];"
        "adcxq %[w2], %[w2]; adoxq %[lo], %[w2]; adcxq %[w3], %[w3]; adoxq %[hi], %[w3];"
        "movq %[a2], %%rdx; mulxq %%rdx, %[lo], %[hi];"
        "adcxq %[w4], %[w4]; adoxq %[lo], %[w4]; adcxq %[w5], %[w5]; adoxq %[hi], %[w5];"
        "movq %[a3], %%rdx; mulxq %%rdx, %[lo], %[hi];"
        "adcxq %[w6], %[w6]; adoxq %[lo], %[w6]; adcxq %[w7], %[w7]; adoxq %[hi], %[w7]"
        : [w0] "=&r"(wide.low[0]), [w1] "=&r"(wide.low[1]), [w2] "=&r"(wide.low[2]),
          [w3] "=&r"(wide.low[3]), [w4] "=&r"(wide.high[0]), [w5] "=&r"(wide.high[1]),
          [w6] "=&r"(wide.high[2]), [w7] "=&r"(wide.high[3]), [lo] "=&r"(lo), [hi] "=&r"(hi)
        : [a0] "rm"(a[0]), [a1] "rm"(a[1]), [a2] "rm"(a[2]), [a3] "rm"(a[3])
        : "rdx", "cc");
    return wide;
  }
  // clang-format on
};

using NativeLimbs = AdxLimbs;
#else
using NativeLimbs = PortableLimbs;
#endif

}  // namespace griffin::ec::cpu
