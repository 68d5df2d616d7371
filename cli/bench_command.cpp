#include <fmt/core.h>

#include "bench/cuda/nvml.h"
#include "bench/json.h"
#include "bench/registry.h"
#include "bench/table.h"
#include "bench/timing.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "core/gpu.h"
#include "core/stopwatch.h"
#include "griffin/error.h"

namespace griffin::cli {
namespace {

bench::Machine open_machine(const BenchCommand& command) {
  const DeviceInfo device = device_info(Device::parse(command.device));
  if constexpr (core::kCudaBuilt) {
    if (device.device.is_cuda()) {
      if (command.power && !bench::read_sensors(device.device)) {
        print_message("power is not measured: NVML is missing, or can't read this card's sensors");
      }
      return {device, bench::driver_version(), bench::toolkit_version()};
    }
  }
  return {device};
}

}  // namespace

int run(const BenchCommand& command) {
  const bench::Machine machine = open_machine(command);
  const DeviceInfo& device = machine.device;
  bench::want_power(command.power);
  bench::draw() = command.draw;
  Output output;
  if (!command.json) output.write(bench::describe(device));

  std::vector<bench::Record> records;
  const auto report = [&](const bench::Record& record) {
    records.push_back(record);
    if (!command.json) output.write(fmt::format("\n{}", bench::to_table(record)));
  };
  int status = kSuccess;
  for (const bench::Benchmark& benchmark : bench::select_benchmarks(command.names, command.all)) {
    const std::size_t records_before = records.size();
    double seconds = 0;
    try {
      const core::Stopwatch stopwatch(seconds);
      benchmark.run(device.device, report);
      if (records.size() == records_before && !command.names.empty()) {
        print_message(
            fmt::format("{} has no case for {}", benchmark.name, to_string(device.device)));
      }
    } catch (const Error& error) {
      // One that fails, or does not fit this card, should not cost the figures of the rest.
      print_message(fmt::format("{} failed: {}", benchmark.name, error.what()));
      status = kFailure;
    }
    if (command.json && command.names.size() != 1 && records.size() > records_before) {
      print_message(fmt::format("{} took {:.1f} s", benchmark.name, seconds));
    }
  }
  if (command.json) output.write(bench::to_json(machine, records));
  return status;
}

}  // namespace griffin::cli
