#include "bench/ec/limits.h"

#include <vector>

#include "bench/ec/cuda/ceilings.h"
#include "bench/timing.h"
#include "core/cpu.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "ec/cpu/backend.h"
#include "ec/cpu/field64.h"
#include "ec/cuda/backend.h"

namespace griffin::bench {
namespace {

using ec::Operation;

/// Field operations, as the formulas in src/ec/math count them.
struct Count {
  double products = 0;
  double squares = 0;

  friend Count operator+(Count a, Count b) {
    return {a.products + b.products, a.squares + b.squares};
  }
  friend Count operator*(double times, Count a) { return {times * a.products, times * a.squares}; }
};

constexpr Count kAffineAddition{5, 1};
constexpr Count kMixedAddition{8, 3};
constexpr Count kDoubling{3, 4};
constexpr Count kOddMultiple{9, 3};
constexpr Count kNormalization{6, 1};

Count decoding(const Shape& shape) {
  if (shape.operation == Operation::public_keys || shape.shared_point) return {};
  return Count{1, 2} + (shape.point_format == ec::Format::uncompressed ? Count{} : Count{13, 253});
}

Count ladder(const Shape& shape, int window) {
  const int digits = (ec::kHalfBits + window - 1) / window;
  const double additions =
      shape.shared_scalar ? 2.0 * ec::kHalfBits / (window + 2) : 2 * digits - 1;
  return additions * kMixedAddition + (digits - 1) * window * kDoubling +
         ec::Ladder{true, window}.multiples() * kOddMultiple + kNormalization;
}

/// Seconds that a thread takes for one `step`, with every thread busy and no step waiting for the
/// one before it.
template <class Field, class Step>
double seconds_per_step(Step step) {
  constexpr int kValues = 64;
  constexpr int kSweeps = 4096;
  const auto sweep = [step](int /*worker*/) {
    std::vector<Field> values(kValues, Field::from(ec::generator_x()));
    for (int i = 0; i < kSweeps; ++i) {
      for (Field& value : values) value = step(value);
    }
    if (is_zero(values[0])) core::fail("bench", "a power of a non-zero element is zero");
  };
  const Work work = [&](StreamView /*unused*/) { core::run_workers(core::cpu_threads(), sweep); };
  return time_alone(Device::cpu(), work, {}) / (kValues * kSweeps);
}

}  // namespace

Figure cpu_ceiling(const Shape& shape, int window) {
  const int points = shape.operation == Operation::tweak_add ? 1 : 0;
  const Count count =
      decoding(shape) +
      (shape.operation == Operation::multiply
           ? ladder(shape, shape.shared_scalar ? ec::cpu::kWnafWindow : ec::cpu::kLadder.window)
           : (ec::WindowLayout(window).count() + points - 1) * kAffineAddition);
  const double seconds = ec::cpu::with_best_field([count](auto zero) {
    using Field = decltype(zero);
    const Field factor = Field::from(ec::generator_y());
    return count.products * seconds_per_step<Field>([=](const Field& a) { return a * factor; }) +
           count.squares * seconds_per_step<Field>([](const Field& a) { return square(a); });
  });
  return {"field multiplier", core::cpu_threads() / seconds / 1e6};
}

GpuLimits::GpuLimits([[maybe_unused]] Device device) {
  if constexpr (core::kCudaBuilt) multiply_adds_ = multiply_add_rate(device);
}

Figure GpuLimits::ceiling(const Shape& shape, [[maybe_unused]] int window) const {
  // Field32 takes 64 and 36 multiply-adds, and 9 to reduce.
  const auto in_multiply_adds = [](Count count) {
    return 73 * count.products + 45 * count.squares;
  };
  double per_row = in_multiply_adds(decoding(shape));
  if (shape.operation == Operation::multiply) {
    per_row += in_multiply_adds(ladder(shape, ec::cuda::kLadder.window));
  } else if constexpr (core::kCudaBuilt) {
    const int points = shape.operation == Operation::tweak_add ? 1 : 0;
    per_row += fixed_base_multiply_adds(ec::WindowLayout(window).count() + points);
  }
  return {"integer multiplier", multiply_adds_ / per_row / 1e6};
}

Figure link_ceiling([[maybe_unused]] Device device) {
  // The busier direction carries a key and its status.
  constexpr double kRowBytes = ec::point_size(ec::Format::compressed) + 1;
  Figure link{"host link, both ways at once"};
  if constexpr (core::kCudaBuilt) link.rate = two_way_link_rate(device) / kRowBytes / 1e6;
  return link;
}

}  // namespace griffin::bench
