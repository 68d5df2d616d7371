#pragma once

#include <string>
#include <vector>

#include "bench/benchmark.h"

namespace griffin::bench {

struct Machine {
  DeviceInfo device;
  std::string driver{};  ///< The versions are empty for the CPU.
  std::string toolkit{};
};

/// The document that `griffin bench --json` prints, as docs/measuring.md describes it.
std::string to_json(const Machine& machine, const std::vector<Record>& records);

}  // namespace griffin::bench
