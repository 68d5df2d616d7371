/// NumPy's broadcasting, for an operator with two inputs. An input repeats by a stride of 0.
#pragma once

#include <cstdint>
#include <optional>

#include "core/host_device.h"
#include "griffin/tensor.h"

namespace griffin::nn {

/// Nothing if the shapes do not broadcast.
std::optional<Dims> broadcast_shapes(const Dims& x, const Dims& y);

/// Into each operand, in elements.
struct Offsets {
  std::int64_t x = 0;
  std::int64_t y = 0;
  std::int64_t out = 0;

  friend bool operator==(const Offsets&, const Offsets&) = default;
};

struct Axis {
  std::int64_t extent = 1;
  Offsets strides{};

  [[nodiscard]] GRIFFIN_HOST_DEVICE Offsets at(std::int64_t position) const {
    return {position * strides.x, position * strides.y, position * strides.out};
  }
};

/// Nested loops over the three operands.
struct LoopNest {
  Axis axes[Dims::kMaxRank]{};  ///< Innermost first.
  int rank = 1;

  [[nodiscard]] std::int64_t count() const;

  /// Of the iteration with this index.
  [[nodiscard]] GRIFFIN_HOST_DEVICE Offsets at(std::int64_t index) const {
    Offsets sum;
    for (int i = 0; i < rank; ++i) {
      // The outermost axis needs no division.
      const std::int64_t rest = i + 1 < rank ? index / axes[i].extent : 0;
      const Offsets step = axes[i].at(index - rest * axes[i].extent);
      sum = {sum.x + step.x, sum.y + step.y, sum.out + step.out};
      index = rest;
    }
    return sum;
  }
};

/// The fewest loops over the axes of `out`, less its last `skipped`. The inputs broadcast to it
/// along those axes.
LoopNest broadcast_loops(const ConstTensorView& x, const ConstTensorView& y,
                         const ConstTensorView& out, int skipped = 0);

}  // namespace griffin::nn
