// Tuning the curve's variable-time tables, kernels and pipelines.
#include <algorithm>
#include <memory>
#include <optional>
#include <span>

#include "bench/ec/workload.h"
#include "core/cpu.h"
#include "core/fail.h"
#include "ec/cpu/backend.h"
#include "ec/cuda/shape.h"
#include "ec/run/choices.h"
#include "ec/run/chunks.h"
#include "ec/run/plan.h"
#include "ec/run/tuning_case.h"
#include "tune/trial.h"

namespace griffin::tune {
namespace {

using ec::Operands;

/// Kernels are timed as in a program that keeps a table for this many calls.
constexpr std::int64_t kCallsPerTable = 8;

/// Those that bench::Workload has operands for.
constexpr std::array kTunedOperations{&ec::kPublicKeys, &ec::kMultiply, &ec::kTweakAdd};

/// A table is timed together with the public keys that it is built for.
const ec::Operation* operation_named(std::string_view name) {
  const ec::Operation* const found = ec::find_operation(name);
  return found != nullptr ? found : &ec::kPublicKeys;
}

const ec::Operation* operation_of(const tuning::Case& part) {
  return operation_named(part.kernel.name);
}

bool is_pipeline(const tuning::Case& part) { return ec::operands_of(part) != Operands::plain; }

Device home_of_operands(const Subject& subject) {
  return is_pipeline(subject.part) ? Device::cpu() : subject.device;
}

struct CurveBench {
  explicit CurveBench(const Subject& subject)
      : workload({operation_of(subject.part), subject.part.rows}, home_of_operands(subject),
                 ec::operands_of(subject.part) == Operands::pinned),
        // Verifying finished chunks is part of a pipeline's rhythm.
        options{.devices = {subject.device},
                .constant_time = false,
                .verify = is_pipeline(subject.part) ? ec::Verify::sample : ec::Verify::none} {
    if (ec::is_table(subject.part) || operation_of(subject.part) == &ec::kMultiply) return;
    options.table = &table.emplace(subject.device, kCallsPerTable * subject.part.rows);
    table->build();
  }

  bench::Workload workload;
  std::optional<ec::KeyTable> table;
  ec::Options options;
};

/// The two nearest on each side that differ in their number of windows.
std::vector<Values> nearby_windows(const Values& best, const Values& in_use) {
  std::vector<int> distinct;
  for (int window = ec::kNarrowestWindow; window <= ec::kWidestWindow; ++window) {
    if (ec::WindowLayout(window).width(0) == window) distinct.push_back(window);
  }
  const std::ptrdiff_t at =
      std::ranges::lower_bound(distinct, in_use[ec::knob::kWindow]) - distinct.begin();
  return vary(best, ec::knob::kWindow,
              {distinct.begin() + std::max<std::ptrdiff_t>(at - 2, 0),
               distinct.begin() + std::min(at + 3, std::ssize(distinct))});
}

/// Whole rows for each thread of the GPU; or else a single chunk, for every size in reach.
Axis chunk_axis(const Subject& subject) {
  const int threads = device_info(subject.device).processors * ec::cuda::kBlockThreads;
  std::vector<int> chunks;
  for (int depth = 1; depth <= 32 && std::int64_t{threads} * depth < subject.part.rows;
       depth *= 2) {
    chunks.push_back(threads * depth);
  }
  const std::int64_t longest = reach_of(subject.part, subject.device).end - 1;
  if (ec::knob::kChunkRows.allows(longest)) {
    chunks.push_back(static_cast<int>(longest));
  }
  return fixed_axis(ec::knob::kChunkRows, chunks);
}

Rig curve_rig(const Subject& subject) {
  const auto held = std::make_shared<CurveBench>(subject);
  const auto run = [held](StreamView stream) { held->workload.run(held->options, stream); };
  const auto verify = [held, run, subject] {
    held->workload.reset(subject.part.rows);
    run({});
    synchronize(subject.device);
    held->workload.verify();
  };
  // A table's memory is allocated on the host's time.
  const bool kernel_alone = !ec::is_table(subject.part) && !is_pipeline(subject.part);
  return {run, verify, kernel_alone ? bench::Clock::events : bench::Clock::host};
}

std::vector<Axis> curve_axes(const Subject& subject) {
  if (ec::is_table(subject.part)) return {nearby_windows};
  if (is_pipeline(subject.part)) return {chunk_axis(subject)};
  std::vector<Axis> axes;
  if (subject.device.is_cpu()) {
    axes = {fixed_axis(ec::knob::kBatchRows, {256, 512, 2048, 4096}),
            threads_axis(ec::knob::kThreads)};
  } else {
    const Axis grid = [](const Values& best, const Values& in_use) {
      const int now = in_use[ec::knob::kBlocksPerProcessor];
      return vary(best, ec::knob::kBlocksPerProcessor, {now - 1, now + 1, 2 * now});
    };
    const Axis depth = [](const Values& best, const Values& in_use) {
      const int now = in_use[ec::knob::kRowsPerThread];
      return vary(best, ec::knob::kRowsPerThread, {now / 2, now * 3 / 4, now * 3 / 2, 2 * now});
    };
    axes = {fixed_axis(ec::knob::kBlockThreads, {128, 256, 384}), grid, depth};
  }
  if (operation_of(subject.part) == &ec::kMultiply) {
    axes.push_back(fixed_axis(ec::knob::kPointWindow, {3, 4, 5}));
  }
  return axes;
}

tuning::Choice curve_choice(const Subject& subject) {
  const tuning::Case& part = subject.part;
  for (const tuning::Choice& choice : ec::choices_for(
           {operation_of(part), home_of_operands(subject), subject.device, ec::Timing::variable},
           part.rows, {})) {
    if (choice.part.kernel == part.kernel && choice.part.traits == part.traits) return choice;
  }
  core::fail("tune", "no call on {} has such a part: {}", to_string(subject.device),
             describe(part));
}

std::vector<tuning::Case> curve_parts(std::string_view name, const Size& size,
                                      std::optional<DType> /*dtype*/, Device device) {
  const ec::Operation* const operation = operation_named(name);
  std::vector<tuning::Case> parts;
  for (const tuning::Choice& choice :
       ec::choices_for({operation, device, device, ec::Timing::variable}, size[0], {})) {
    parts.push_back(choice.part);
  }
  if (device.is_cpu()) return parts;
  for (const Operands operands : {Operands::pinned, Operands::pageable}) {
    parts.push_back(ec::case_of(*operation, size[0], operands));
  }
  return parts;
}

constexpr std::int64_t kKilo = 1 << 10;
constexpr std::int64_t kMega = 1 << 20;

struct CurveCase {
  std::string_view kernel;
  std::int64_t rows;
  Operands operands = Operands::plain;
};

constexpr CurveCase kGpuCurveCases[] = {{"table", 256 * kKilo},
                                        {"table", kMega},
                                        {"table", 4 * kMega},
                                        {"table", 16 * kMega},
                                        {"table", 64 * kMega},
                                        {"public_keys", 256 * kKilo},
                                        {"public_keys", kMega},
                                        {"public_keys", 4 * kMega},
                                        {"public_keys", 16 * kMega},
                                        {"public_keys", 64 * kMega},
                                        {"public_keys", 4 * kMega, Operands::pinned},
                                        {"public_keys", 16 * kMega, Operands::pinned},
                                        {"public_keys", kMega, Operands::pageable},
                                        {"public_keys", 4 * kMega, Operands::pageable},
                                        {"public_keys", 16 * kMega, Operands::pageable},
                                        {"multiply", 256 * kKilo},
                                        {"multiply", kMega},
                                        {"tweak_add", kMega},
                                        {"tweak_add", 4 * kMega}};

/// These are the rows for each thread, so that any processor takes about as long.
constexpr CurveCase kCpuCurveCases[] = {
    {"table", kKilo},           {"table", 4 * kKilo},        {"table", 16 * kKilo},
    {"public_keys", 4 * kKilo}, {"public_keys", 16 * kKilo}, {"multiply", 512},
    {"tweak_add", 2 * kKilo}};

std::vector<tuning::Case> usual_curve_parts(std::string_view name, std::optional<DType> /*dtype*/,
                                            Device device) {
  const ec::Operation* const operation = operation_named(name);
  std::vector<tuning::Case> parts;
  for (auto [kernel, rows, operands] :
       device.is_cpu() ? std::span<const CurveCase>(kCpuCurveCases) : kGpuCurveCases) {
    if (operation_named(kernel) != operation) continue;
    if (device.is_cpu()) rows = std::min(rows * core::cpu_threads(), ec::kCpuChunkRows);
    parts.push_back(kernel == name ? ec::case_of(*operation, rows, operands)
                                   : ec::table_case(rows));
  }
  return parts;
}

Demand curve_demand(const Subject& subject) {
  constexpr std::int64_t kRowBytes = 100;
  const std::int64_t bytes = subject.part.rows * kRowBytes;
  if (is_pipeline(subject.part)) return {.host_bytes = bytes, .host_threads = true};
  return {.device_bytes = bytes};
}

std::vector<std::string_view> curve_operations() {
  std::vector<std::string_view> names;
  for (const ec::Operation* operation : kTunedOperations) names.push_back(operation->name);
  return names;
}

std::vector<tuning::Kernel> curve_kernels() {
  std::vector kernels{ec::table_case(0).kernel};
  for (const ec::Operation* operation : kTunedOperations) {
    kernels.push_back(ec::case_of(*operation, 0).kernel);
  }
  return kernels;
}

}  // namespace

Family curve_family() {
  return {.operations = curve_operations,
          .kernels = curve_kernels,
          .size_form = "ROWS",
          .parts = curve_parts,
          .usual_parts = usual_curve_parts,
          .demand = curve_demand,
          .rig = curve_rig,
          .axes = curve_axes,
          .choice = curve_choice};
}

}  // namespace griffin::tune
