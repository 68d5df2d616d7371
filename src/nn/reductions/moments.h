#pragma once

#include <cstdint>

#include "core/host_device.h"

namespace griffin::nn::reductions {

/// The sums of x - origin and of its square. Every worker takes the first element as its origin,
/// so merging is addition.
///
/// Elements are summed in float32 a short tile at a time, about a centre near them, which is what
/// makes a large mean harmless. Only the tiles' sums are float64, and those have the bits to spare
/// if the first element is an outlier.
struct Moments {
  double sum;
  double squares;

  /// Adds `count` elements, given the sums of x - centre and of its square. offset = centre -
  /// origin
  GRIFFIN_HOST_DEVICE void add_tile(double count, double offset, double tile_sum,
                                    double tile_squares) {
    const double moved = count * offset + tile_sum;
    sum += moved;
    squares += offset * (moved + tile_sum) + tile_squares;
  }

  friend GRIFFIN_HOST_DEVICE Moments operator+(Moments left, Moments right) {
    return {left.sum + right.sum, left.squares + right.squares};
  }

  [[nodiscard]] GRIFFIN_HOST_DEVICE float variance(std::int64_t count, std::int64_t ddof) const {
    if (count <= 1 || count <= ddof) return 0;
    const double deviations = squares - sum * sum / static_cast<double>(count);
    return deviations < 0 ? 0 : static_cast<float>(deviations / static_cast<double>(count - ddof));
  }
};

}  // namespace griffin::nn::reductions
