/// Checks of far more rows than a test can afford.
#include <fmt/core.h>

#include <cstring>
#include <optional>

#include "bench/ec/cases.h"
#include "bench/ec/measure.h"
#include "core/fail.h"

namespace griffin::bench {
namespace {

constexpr std::int64_t kAllRows = 100'000'000;
constexpr int kParts = 20;
constexpr std::int64_t kPartRows = kAllRows / kParts;

Record compare_modes(Device device, const ec::Operation* operation, Buffer& constant,
                     Buffer& variable) {
  const int oracle_parts = operation == &ec::kPublicKeys ? 2 : 0;
  const ec::KeyTable table(device, kAllRows);
  std::vector<double> seconds;
  for (int part = 0; part < kParts; ++part) {
    Workload workload({.operation = operation, .rows = kPartRows, .constant_time = true}, device,
                      false, part + 1);
    const Work work = [&](StreamView stream) { workload.run({.table = &table}, stream); };
    seconds.push_back(time_alone(device, work, {.clock = Clock::events, .rounds = 1}));
    part < oracle_parts ? workload.verify_all() : static_cast<void>(workload.verify());
    workload.download(constant);
    workload.set_constant_time(false);
    workload.reset(kPartRows);
    work({});
    workload.download(variable);
    if (std::memcmp(constant.data(), variable.data(), constant.size()) != 0) {
      core::fail(ErrorCode::check_failed, "bench", "the modes of {} disagree in part {}",
                 operation->name, part);
    }
  }
  const Times times = summarize(seconds);
  return {.benchmark = "modes_exhaustive",
          .detail = fmt::format("{}, {} rows in {} calls, constant time", operation->name, kAllRows,
                                kParts),
          .size = kPartRows,
          .unit = "Mrows/s",
          .measured = {times},
          .rate = millions_a_second(kPartRows, times.median),
          .verified = fmt::format(
              "all {} rows equal the variable-time kernels', and {} libsecp256k1's", kAllRows,
              oracle_parts > 0 ? std::to_string(oracle_parts * kPartRows) : "a sample")};
}

}  // namespace

void run_exhaustive(Device device, const Report& report) {
  if (device.is_cpu()) return;
  std::optional<ec::KeyTable> table;  // Sized once the first part has its memory.
  std::vector<double> seconds;
  for (int part = 0; part < kParts; ++part) {
    Workload workload({.rows = kPartRows}, device, false, part + 1);
    if (!table) table.emplace(device, kEndlessRows).build();
    const Work work = [&](StreamView stream) { workload.run({.table = &*table}, stream); };
    seconds.push_back(time_alone(device, work, {.clock = Clock::events, .rounds = 1}));
    workload.verify_all();
  }
  const Times times = summarize(seconds);
  report({.benchmark = "public_keys_exhaustive",
          .detail = fmt::format("{} keys in {} calls", kAllRows, kParts),
          .settings = describe(*table),
          .size = kPartRows,
          .window = table->window(),
          .unit = "Mkeys/s",
          .measured = {times},
          .rate = millions_a_second(kPartRows, times.median),
          .verified = fmt::format("all {} rows equal libsecp256k1's", kAllRows)});
}

void run_modes_exhaustive(Device device, const Report& report) {
  if (device.is_cpu()) return;
  constexpr std::int64_t kBytes = kPartRows * ec::point_size(ec::Format::compressed);
  Buffer constant = Buffer::pinned(kBytes);
  Buffer variable = Buffer::pinned(kBytes);
  for (const ec::Operation* operation : {&ec::kPublicKeys, &ec::kMultiply, &ec::kTweakAdd}) {
    report(compare_modes(device, operation, constant, variable));
  }
}

}  // namespace griffin::bench
