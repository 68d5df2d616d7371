/// Attention on random shapes, beside the fastest of PyTorch's back ends on each.
#pragma once

#include <vector>

#include "bench/nn/cuda/drawing.h"

namespace griffin::bench {

struct AttentionOutcomes {
  std::vector<Outcome> cases;
  std::string why_no_peer;  ///< If it is not empty, only Griffin was timed.
};

/// PyTorch runs in a process of its own, under the `python3` on the path.
AttentionOutcomes race_attention(std::mt19937_64& random, int cases, Device device);

}  // namespace griffin::bench
