#include "bench/ec/limits.h"

#include <cmath>
#include <vector>

#include "bench/ec/cuda/ceilings.h"
#include "bench/nn/copy_bandwidth.h"
#include "core/cpu.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "ec/cpu/constant_time/kernels.h"
#include "ec/cpu/lanes/kernels.h"
#include "ec/cpu/variable_time/kernels.h"
#include "ec/cuda/constant_time/kernels.h"
#include "ec/cuda/variable_time/multiplier.h"

namespace griffin::bench {
namespace {

/// A key and its status.
constexpr std::int64_t kResultBytes = ec::point_size(ec::Format::compressed) + 1;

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
  if (shape.operation == &ec::kPublicKeys || shape.shared_point) return {};
  return Count{1, 2} + (shape.point_format == ec::Format::uncompressed ? Count{} : Count{13, 253});
}

Count count_variable_base(bool is_wnaf, int window) {
  const int digits = (ec::kHalfBits + window - 1) / window;
  const double additions = is_wnaf ? 2.0 * ec::kHalfBits / (window + 2) : 2 * digits - 1;
  return additions * kMixedAddition + (digits - 1) * window * kDoubling +
         ec::SignedWindows{true, window}.multiples() * kOddMultiple + kNormalization;
}

/// About `count` steps, none of which waits for the one before it.
template <class Field, class Step>
void take_steps(double count, Step step) {
  constexpr int kValues = 64;
  std::vector<Field> values(kValues, Field::from(ec::generator_x()));
  for (auto sweeps = std::llround(count / kValues); sweeps > 0; --sweeps) {
    for (Field& value : values) value = step(value);
  }
  if (is_zero(values[0])) core::fail("bench", "a power of a non-zero element is zero");
}

/// About `count` of IFMA's instructions, and nothing else.
void take_ifma_steps([[maybe_unused]] double count) {
#ifdef __x86_64__
  auto rounds = std::llround(count / 12);
  asm volatile(
      "1:\n.irp i, 1,2,3,4,5,6,7,8,9,10,11,12\nvpmadd52luq %%zmm0, %%zmm0, %%zmm\\i\n.endr\n"
      "dec %0\njnz 1b\nvzeroupper"
      : "+r"(rounds)
      :
      : "cc", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10",
        "xmm11", "xmm12");
#endif
}

bool has_lanes() { return ec::cpu::lanes::kernels() != nullptr; }

int point_operands(const Shape& shape) { return shape.operation == &ec::kTweakAdd ? 1 : 0; }

Count count_on_cpu(const Shape& shape, int window) {
  int point_window = ec::cpu::variable_time::kPointWindows.window;
  if (shape.constant_time) {
    window = ec::cpu::constant_time::kWindow;
    point_window = ec::cpu::constant_time::kPointWindow;
  }
  if (has_lanes()) point_window = ec::cpu::lanes::kPointWindow;
  return decoding(shape) +
         (shape.operation == &ec::kMultiply
              ? count_variable_base(!shape.constant_time && !has_lanes(), point_window)
              : (ec::WindowLayout(window).count() + point_operands(shape) - 1) * kAffineAddition);
}

double multiply_adds_on_gpu(const Shape& shape, int window) {
  int point_window = ec::cuda::variable_time::kPointWindows.window;
  if (shape.constant_time) {
    window = ec::cuda::constant_time::kWidestStagedWindow;
    point_window = ec::cuda::constant_time::kPointWindow;
  }
  // Field32 takes 64 and 36 multiply-adds, and 9 to reduce.
  const auto in_multiply_adds = [](Count count) {
    return 73 * count.products + 45 * count.squares;
  };
  return in_multiply_adds(decoding(shape)) +
         (shape.operation == &ec::kMultiply
              ? in_multiply_adds(
                    count_variable_base(shape.shared_scalar && !shape.constant_time, point_window))
              : fixed_base_multiply_adds(ec::WindowLayout(window).count() + point_operands(shape)));
}

/// Its operands, its result and status, and a table entry for each window.
double row_bytes(const Shape& shape, int window) {
  constexpr std::int64_t kEntryBytes = 64;
  const bool has_points = shape.operation != &ec::kPublicKeys && !shape.shared_point;
  return static_cast<double>((has_points ? ec::point_size(shape.point_format) : 0) +
                             (shape.shared_scalar ? 0 : ec::kScalarSize) + kResultBytes +
                             (window == 0 ? 0 : ec::WindowLayout(window).count() * kEntryBytes));
}

}  // namespace

FieldCeiling::FieldCeiling(const Shape& shape, int window) {
  const double steps_per_thread = has_lanes() ? 1 << 23 : 1 << 20;
  const Count row = count_on_cpu(shape, window);
  const double rows_per_thread = steps_per_thread / (row.products + row.squares);
  const int threads = core::cpu_threads();
  rows_ = threads * rows_per_thread;
  work_ = [threads, count = rows_per_thread * row](StreamView /*unused*/) {
    core::run_workers(threads, [&](int /*thread*/) {
      // Eight lanes take 50 and 30 instructions, and 11 to fold.
      if (has_lanes()) return take_ifma_steps((61 * count.products + 41 * count.squares) / 8);
      ec::cpu::with_best_chains([&](auto chains) {
        using Field = ec::cpu::Field64<decltype(chains), ec::Timing::variable>;
        const Field factor = Field::from(ec::generator_y());
        take_steps<Field>(count.products, [=](const Field& a) { return a * factor; });
        take_steps<Field>(count.squares, [](const Field& a) { return square(a); });
      });
    });
  };
}

Figure FieldCeiling::figure(double seconds) const {
  return {"field multiplier", rows_ / seconds / 1e6, /*took_turns=*/true};
}

Limits::Limits(Device device) : device_(device) {
  if constexpr (core::kCudaBuilt) {
    if (device.is_cuda()) multiply_adds_ = multiply_add_rate(device);
  }
}

void Limits::apply(const Shape& shape, Record& record) const {
  if (device_.is_cpu()) return;
  const double per_row = multiply_adds_on_gpu(shape, record.window);
  record.ceilings = {{"integer multiplier", multiply_adds_ / per_row / 1e6}};
  record.operations = per_row * static_cast<double>(shape.rows);
  record.bytes = row_bytes(shape, record.window) * static_cast<double>(shape.rows);
}

Figure link_ceiling([[maybe_unused]] Device device) {
  // The results make the way back the busier.
  Figure link{"host link, both ways at once"};
  if constexpr (core::kCudaBuilt) link.rate = two_way_link_rate(device) / kResultBytes / 1e6;
  return link;
}

Figure staging_ceiling() {
  constexpr double kReadAndWritten = 2 * (ec::kScalarSize + kResultBytes);
  return {"the host's copies", copy_bandwidth(Device::cpu()) / kReadAndWritten / 1e6};
}

}  // namespace griffin::bench
