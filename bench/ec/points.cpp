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
#include "ec/table.h"

namespace griffin::bench {
namespace {

using ec::Format;
using ec::Operation;

constexpr std::int64_t kGpuRows = 4 * kMega;

void run_shapes(Device device, const Report& report, std::vector<Shape> shapes,
                std::int64_t cpu_rows) {
  const std::string benchmark(name_of(shapes[0].operation));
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
    if (!table && shape.operation == Operation::tweak_add) table.emplace(device, kEndlessRows);
    Record record = time_with_table(benchmark, workload, table ? &*table : nullptr);
    record.peers = {time_peer(shape)};
    limits.apply(shape, record);
    report(record);
  }
}

void run_ladder(const ec::Job& job, ec::Ladder ladder, Buffer& scratch,
                [[maybe_unused]] StreamView stream) {
  if (scratch.device().is_cpu()) {
    ec::cpu::run(job, {nullptr, ec::WindowLayout(ec::kNarrowestWindow)}, scratch, ladder);
  } else if constexpr (core::kCudaBuilt) {
    ec::cuda::run_with_ladder(job, ladder, scratch, stream);
  }
}

}  // namespace

void run_multiply(Device device, const Report& report) {
  std::vector<Shape> shapes;
  for (const bool shared_scalar : {false, true}) {
    for (const Format format : {Format::compressed, Format::uncompressed}) {
      shapes.push_back({Operation::multiply, 0, format, shared_scalar});
    }
  }
  run_shapes(device, report, shapes, 4096);
}

void run_tweak_add(Device device, const Report& report) {
  run_shapes(device, report,
             {{.operation = Operation::tweak_add},
              {.operation = Operation::tweak_add, .point_format = Format::uncompressed},
              {.operation = Operation::tweak_add, .shared_point = true}},
             kMega / 32);
}

void run_multiply_variants(Device device, const Report& report) {
  const std::int64_t rows = device.is_cpu() ? 2048 : kMega;
  Workload workload({Operation::multiply, rows, Format::uncompressed}, device);
  const ThreadLimit limit(device.is_cpu() ? 1 : core::cpu_threads());
  static_assert(ec::cuda::kLadder.window == ec::kWidestLadderWindow, "Its scratch serves all.");
  Buffer scratch(ec::scratch_need(Operation::multiply, rows, device, false).best, device);
  for (const bool glv : {false, true}) {
    for (int window = 1; window <= ec::kWidestLadderWindow; ++window) {
      workload.reset(rows);
      const Measurement measured = measure_in_place(workload, [&](StreamView stream) {
        run_ladder(workload.job(), {glv, window}, scratch, stream);
      });
      report(verified_record("multiply_variants", workload, measured,
                             fmt::format(", GLV {}, window {}{}", glv ? "on" : "off", window,
                                         device.is_cpu() ? ", 1 thread" : "")));
    }
  }
}

}  // namespace griffin::bench
