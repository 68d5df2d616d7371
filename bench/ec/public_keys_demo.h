#pragma once

#include "bench/benchmark.h"

namespace griffin::bench {

/// Times one modest batch of public keys in about a second, beside libsecp256k1 and checked by it.
Record public_keys_demo(Device device, bool constant_time);

}  // namespace griffin::bench
