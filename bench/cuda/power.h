#pragma once

#include <optional>

#include "bench/measurement.h"
#include "griffin/device.h"

namespace griffin::bench {

/// Repeats `timer` for long enough that the sensors show what it draws.
/// Nothing if they can't be read.
std::optional<Power> measure_power(Device device, const Timer& timer);

}  // namespace griffin::bench
