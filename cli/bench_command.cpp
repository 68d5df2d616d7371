#include <fmt/core.h>

#include "bench/json.h"
#include "bench/registry.h"
#include "bench/table.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "griffin/error.h"

namespace griffin::cli {

int run(const BenchCommand& command) {
  const DeviceInfo device = device_info(Device::parse(command.device));
  Output output;
  if (!command.json) output.write(bench::describe(device));

  std::vector<bench::Record> records;
  const auto report = [&](const bench::Record& record) {
    records.push_back(record);
    if (!command.json) output.write(fmt::format("\n{}", bench::to_table(record)));
  };
  int status = kSuccess;
  for (const bench::Benchmark& benchmark : bench::select_benchmarks(command.names)) {
    const std::size_t records_before = records.size();
    try {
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
  }
  if (command.json) output.write(bench::to_json(device, records));
  return status;
}

}  // namespace griffin::cli
