#pragma once

#include "bench/benchmark.h"

namespace griffin::bench {

void run_attention(Device device, const Report& report);
void run_decoding_attention(Device device, const Report& report);

}  // namespace griffin::bench
