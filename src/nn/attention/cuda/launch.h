/// Runs a given plan on the current device.
#pragma once

#include "nn/attention/cuda/plan.h"

namespace griffin::nn::attend {

/// With several splits, `scratch` has `partial_bytes` for each row and split.
void run_portable(const Problem& problem, const PortablePlan& plan, std::byte* scratch,
                  StreamView stream);

void run_hopper(const Problem& problem, const TileOrder& order, StreamView stream);

}  // namespace griffin::nn::attend
