/// `embedding`'s checks, which the look-up in a packed weight shares.
#pragma once

#include "griffin/tensor.h"

namespace griffin::nn::elementwise {

/// On the CPU, it also checks that every id is a row of `weight`.
void check_embedding(const ConstTensorView& ids, const ConstTensorView& weight,
                     const ConstTensorView& out);

}  // namespace griffin::nn::elementwise
