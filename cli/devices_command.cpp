#include <fmt/core.h>

#include "bench/table.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "core/gpu.h"

namespace griffin::cli {

int run(const DevicesCommand& /*command*/) {
  Output output;
  for (const DeviceInfo& device : devices()) output.write(bench::describe(device));
  const core::GpuInventory& gpus = core::gpu_inventory();
  if (!gpus.shortfall.empty()) {
    output.write(
        fmt::format("{}: {}\n", gpus.usable.empty() ? "No GPU" : "Not used", gpus.shortfall));
  }
  return kSuccess;
}

}  // namespace griffin::cli
