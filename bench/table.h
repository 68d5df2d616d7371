/// Records as text for people.
#pragma once

#include <string>

#include "bench/benchmark.h"

namespace griffin::bench {

/// One line, as in "cpu     AMD EPYC (family 25, model 17), 16 threads, 128.0 GiB".
std::string describe(const DeviceInfo& device);

/// Griffin's rate, and under it each peer's and ceiling's with the ratio of Griffin's to it.
std::string to_table(const Record& record);

}  // namespace griffin::bench
