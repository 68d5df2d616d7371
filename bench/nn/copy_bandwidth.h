/// The ceiling of every operator that memory limits.
#pragma once

#include "griffin/device.h"

namespace griffin::bench {

/// Bytes read plus bytes written a second, by the fastest of a few large copy kernels. A GPU's
/// memcpy is slower, and would flatter every result. It is measured once a process and device.
double copy_bandwidth(Device device);

}  // namespace griffin::bench
