#pragma once

#include "ec/math/uint256.h"

#ifdef __CUDACC__
#define GRIFFIN_OUTLINED __host__ __device__ __noinline__
#else
#define GRIFFIN_OUTLINED __attribute__((noinline))
#endif

namespace griffin::test {

/// A field whose operations are real functions. Inlining them into every formula under test would
/// take minutes to compile.
template <class Field>
struct Outlined {
  Field value;

  GRIFFIN_HOST_DEVICE static Outlined from(const ec::Uint256& a) { return {Field::from(a)}; }

  friend GRIFFIN_OUTLINED ec::Uint256 canonical(Outlined a) { return canonical(a.value); }
  friend GRIFFIN_OUTLINED bool is_zero(Outlined a) { return is_zero(a.value); }
  friend GRIFFIN_OUTLINED Outlined operator+(Outlined a, Outlined b) { return {a.value + b.value}; }
  friend GRIFFIN_OUTLINED Outlined operator-(Outlined a, Outlined b) { return {a.value - b.value}; }
  friend GRIFFIN_OUTLINED Outlined operator-(Outlined a) { return {-a.value}; }
  friend GRIFFIN_OUTLINED Outlined operator*(Outlined a, Outlined b) { return {a.value * b.value}; }
  friend GRIFFIN_OUTLINED Outlined square(Outlined a) { return {square(a.value)}; }
  friend GRIFFIN_OUTLINED Outlined half(Outlined a) { return {half(a.value)}; }

  friend GRIFFIN_OUTLINED Outlined negate_if(bool negate, Outlined a) {
    return {negate_if(negate, a.value)};
  }
  friend GRIFFIN_OUTLINED Outlined select(bool condition, Outlined a, Outlined b) {
    return {select(condition, a.value, b.value)};
  }
  friend GRIFFIN_OUTLINED Outlined difference_of_products(Outlined a, Outlined b, Outlined c,
                                                          Outlined d) {
    return {difference_of_products(a.value, b.value, c.value, d.value)};
  }
};

}  // namespace griffin::test
