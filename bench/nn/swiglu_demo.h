#pragma once

#include "bench/benchmark.h"

namespace griffin::bench {

/// Times one modest SwiGLU MLP in about a second, and checks it against float64. It needs no peer.
Record swiglu_mlp_demo(Device device);

}  // namespace griffin::bench
