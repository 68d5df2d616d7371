/// The operations that take points.
#include <fmt/core.h>

#include <optional>

#include "bench/ec/cases.h"
#include "bench/ec/limits.h"
#include "bench/ec/measure.h"
#include "bench/ec/peer.h"
#include "core/cpu.h"
#include "core/gpu.h"
#include "ec/cpu/backend.h"
#include "ec/cuda/backend.h"
#include "ec/cuda/variable_time/multiplier.h"
#include "ec/run/route.h"

namespace griffin::bench {
namespace {

using ec::Format;

constexpr std::int64_t kGpuRows = 4 * kMega;

void run_shapes(Device device, const Report& report, const std::vector<Shape>& kinds,
                std::int64_t cpu_rows) {
  std::vector<Shape> shapes;
  for (const bool constant_time : {true, false}) {
    for (const Shape& kind : kinds) shapes.emplace_back(kind).constant_time = constant_time;
  }
  const std::string benchmark(shapes[0].operation->name);
  if (device.is_cpu()) {
    const ThreadLimit limit(1);
    for (Shape& shape : shapes) {
      shape.rows = cpu_rows;
      report(race_on_cpu(benchmark, shape));
    }
    return;
  }

  const Limits limits(device);
  std::optional<ec::KeyTable> table;  // Sized once the first operands have their memory.
  for (Shape& shape : shapes) {
    shape.rows = kGpuRows;
    Workload workload(shape, device);
    if (!table && shape.operation == &ec::kTweakAdd && !shape.constant_time)
      table.emplace(device, kEndlessRows);
    Record record = time_with_table(benchmark, workload, table ? &*table : nullptr);
    record.peers = {time_peer(shape)};
    limits.apply(shape, record);
    report(record);
  }
}

void run_recoding(const ec::Multiplication& job, ec::SignedWindows windows, const ec::Route& route,
                  Buffer& scratch, StreamView stream) {
  const tuning::Values untuned;
  const ec::Context context{"bench", route.multiplier(), ec::kNoTable, scratch, stream, untuned};
  if (route.compute.is_cpu()) {
    ec::cpu::run_variable_time_with(job, context, windows);
  } else if constexpr (core::kCudaBuilt) {
    ec::cuda::queue_and_wipe(context.operation, scratch, stream, [&] {
      ec::cuda::variable_time::run_with_windows(job, context, windows);
    });
  }
}

}  // namespace

void run_multiply(Device device, const Report& report) {
  std::vector<Shape> shapes;
  for (const bool shared_scalar : {false, true}) {
    for (const Format format : {Format::compressed, Format::uncompressed}) {
      shapes.push_back({&ec::kMultiply, 0, format, shared_scalar});
    }
  }
  run_shapes(device, report, shapes, 4096);
}

void run_tweak_add(Device device, const Report& report) {
  run_shapes(device, report,
             {{.operation = &ec::kTweakAdd},
              {.operation = &ec::kTweakAdd, .point_format = Format::uncompressed},
              {.operation = &ec::kTweakAdd, .shared_point = true}},
             kMega / 32);
}

void run_multiply_variants(Device device, const Report& report) {
  const std::int64_t rows = device.is_cpu() ? 2048 : kMega;
  Workload workload({&ec::kMultiply, rows, Format::uncompressed}, device);
  const ThreadLimit limit(device.is_cpu() ? 1 : core::cpu_threads());
  static_assert(ec::cuda::variable_time::kPointWindows.window == ec::kWidestPointWindow,
                "Its scratch serves all.");
  const ec::Route route{&ec::kMultiply, device, device, ec::Timing::variable};
  Buffer scratch(ec::steps_scratch_need(route, rows).best, device);
  for (const bool glv : {false, true}) {
    for (int window = 1; window <= ec::kWidestPointWindow; ++window) {
      workload.reset(rows);
      const Measurement measured = measure_in_place(workload, [&](StreamView stream) {
        run_recoding(workload.job(), {glv, window}, route, scratch, stream);
      });
      report(verified_record("multiply_variants", workload, measured,
                             fmt::format(", GLV {}, window {}{}", glv ? "on" : "off", window,
                                         device.is_cpu() ? ", 1 thread" : "")));
    }
  }
}

}  // namespace griffin::bench
