// The second half of `make demo`: one checked and timed kernel of each family, on the best device.
#include <fmt/core.h>

#include <cstdio>
#include <exception>

#include "bench/ec/public_keys_demo.h"
#include "bench/nn/swiglu_demo.h"
#include "bench/table.h"

int main() {
  namespace bench = griffin::bench;
  try {
    const griffin::Device device = griffin::Device::best();
    fmt::print("{}", bench::describe(device_info(device)));
    for (const bool constant_time : {true, false}) {
      fmt::print("\n{}", bench::to_table(bench::public_keys_demo(device, constant_time)));
    }
    fmt::print("\n{}", bench::to_table(bench::swiglu_mlp_demo(device)));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "griffin_demo: %s\n", error.what());
    return 1;
  }
}
