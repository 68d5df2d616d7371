/// The cost model that chooses among the attention kernels for 16-bit types. It is plain host code.
#pragma once

#include "nn/attention/cuda/plan.h"

namespace griffin::nn::attend {

// Each gives the expected time of a dense call whose keys are not in L2.

double decode_microseconds(const Shape& shape, bool causal, const SplitPlan& plan, int processors);
double portable_microseconds(const Shape& shape, bool causal, const SplitPlan& plan,
                             int processors);
double hopper_microseconds(const Shape& shape, bool causal, int processors);

}  // namespace griffin::nn::attend
