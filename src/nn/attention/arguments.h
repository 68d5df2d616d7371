#pragma once

#include "griffin/nn/attention.h"

namespace griffin::nn::attend {

/// That [batch, heads, queries, head_dim] is within the kernels' limits.
void check_query_shape(const Dims& shape);

void check_arguments(const ConstTensorView& q, const ConstTensorView& k, const ConstTensorView& v,
                     const ConstTensorView& out, const AttentionOptions& options,
                     const Workspace& workspace);

}  // namespace griffin::nn::attend
