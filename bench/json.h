#pragma once

#include <string>
#include <vector>

#include "bench/benchmark.h"

namespace griffin::bench {

/// The document that `griffin bench --json` prints, as docs/cli.md describes it.
std::string to_json(const DeviceInfo& device, const std::vector<Record>& records);

}  // namespace griffin::bench
