#include <algorithm>
#include <memory>
#include <optional>

#include "bench/ec/workload.h"
#include "core/fail.h"
#include "ec/choices.h"
#include "ec/cuda/shape.h"
#include "tune/trial.h"

namespace griffin::tune {
namespace {

using tuning::Kernel;

/// Kernels are timed as in a program that keeps a table for this many calls.
constexpr std::int64_t kCallsPerTable = 8;

/// A table is timed together with the public keys that it is built for.
ec::Operation operation_of(const tuning::Case& part) {
  if (part.kernel == Kernel::multiply) return ec::Operation::multiply;
  return part.kernel == Kernel::tweak_add ? ec::Operation::tweak_add : ec::Operation::public_keys;
}

Device operands_of(const Subject& subject) {
  return subject.part.is_pipeline() ? Device::cpu() : subject.device;
}

struct CurveBench {
  explicit CurveBench(const Subject& subject)
      : workload({operation_of(subject.part), subject.part.rows}, operands_of(subject),
                 subject.part.operands == tuning::Operands::pinned),
        // Verifying finished chunks is part of a pipeline's rhythm.
        options{.devices = {subject.device},
                .verify = subject.part.is_pipeline() ? ec::Verify::sample : ec::Verify::none} {
    if (subject.part.kernel == Kernel::table || subject.part.kernel == Kernel::multiply) return;
    options.table = &table.emplace(subject.device, kCallsPerTable * subject.part.rows);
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
  const std::ptrdiff_t at = std::ranges::lower_bound(distinct, in_use.window) - distinct.begin();
  return vary(best, &Values::window,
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
  if (tuning::knob_of(&Values::chunk_rows).allows(longest)) {
    chunks.push_back(static_cast<int>(longest));
  }
  return fixed_axis(&Values::chunk_rows, chunks);
}

}  // namespace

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
  const bool kernel_alone = subject.part.kernel != Kernel::table && !subject.part.is_pipeline();
  return {run, verify, kernel_alone ? bench::Clock::events : bench::Clock::host};
}

std::vector<Axis> curve_axes(const Subject& subject) {
  if (subject.part.kernel == Kernel::table) return {nearby_windows};
  if (subject.part.is_pipeline()) return {chunk_axis(subject)};
  std::vector<Axis> axes;
  if (subject.device.is_cpu()) {
    axes = {fixed_axis(&Values::batch_rows, {256, 512, 2048, 4096}), threads_axis()};
  } else {
    const Axis grid = [](const Values& best, const Values& in_use) {
      const int now = in_use.blocks_per_processor;
      return vary(best, &Values::blocks_per_processor, {now - 1, now + 1, 2 * now});
    };
    const Axis depth = [](const Values& best, const Values& in_use) {
      const int now = in_use.rows_per_thread;
      return vary(best, &Values::rows_per_thread, {now / 2, now * 3 / 4, now * 3 / 2, 2 * now});
    };
    axes = {fixed_axis(&Values::block_threads, {128, 256, 384}), grid, depth};
  }
  if (subject.part.kernel == Kernel::multiply) {
    axes.push_back(fixed_axis(&Values::ladder_window, {3, 4}));
  }
  return axes;
}

tuning::Choice curve_choice(const Subject& subject) {
  const tuning::Case& part = subject.part;
  for (const tuning::Choice& choice :
       ec::choices_for(operation_of(part), part.rows, {operands_of(subject), subject.device}, {})) {
    if (choice.part.kernel == part.kernel && choice.part.operands == part.operands) return choice;
  }
  core::fail("tune", "no call on {} has such a part: {}", to_string(subject.device),
             describe(part));
}

}  // namespace griffin::tune
