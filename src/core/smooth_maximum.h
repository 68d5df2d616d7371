#pragma once

#include <cmath>
#include <initializer_list>

namespace griffin::core {

/// For cost models: a loop with several bounds is a little slower than the tightest.
inline double smooth_maximum(std::initializer_list<double> bounds) {
  double sum = 0;
  for (const double bound : bounds) sum += bound * bound * bound * bound;
  return std::sqrt(std::sqrt(sum));
}

}  // namespace griffin::core
