/// Runs a given plan on the current device.
#pragma once

#include "nn/attention/cuda/plan.h"

namespace griffin::nn::attend {

/// With several splits, `scratch` has `partial_bytes` for each split of the rows that are planned
/// for: `served.most` of every sequence and head.
void run_splits(const Problem& problem, QueryRange served, const SplitPlan& plan,
                std::byte* scratch, StreamView stream);

void run_hopper(const Problem& problem, QueryRange served, const TileOrder& order,
                StreamView stream);

}  // namespace griffin::nn::attend
