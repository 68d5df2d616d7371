/// What is learnt about Griffin's side of one case.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/sampling.h"

namespace griffin::bench {

/// One of Griffin's kernels in a call, with the shape of its first launch.
struct Kernel {
  std::string name;
  int launches = 0;
  double seconds = 0;  ///< Of all those launches.
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  int registers = 0;              ///< A thread.
  std::int64_t shared_bytes = 0;  ///< A block, static and dynamic.
  double occupancy = 0;           ///< The share of a multiprocessor's threads that can be resident.
};

/// The state of a GPU that does nothing but repeat the call.
struct Power {
  double watts = 0;
  double celsius = 0;
  double megahertz = 0;
  bool throttled = false;  ///< Whether power or heat held the clock down.
  double joules = 0;       ///< A call.
};

struct Measurement {
  Times seconds{};
  std::vector<Kernel> kernels{};  ///< The longest first.
  std::optional<Power> power{};
};

}  // namespace griffin::bench
