#pragma once

#include <string_view>

#include "griffin/buffer.h"
#include "griffin/tensor.h"

namespace griffin::nn {

/// out = a·b for each matrix of `out`, which is not empty. The operands have been checked, and have
/// at least two dimensions. It needs the workspace of one of those products.
void run_batched_product(std::string_view operation, const ConstTensorView& a,
                         const ConstTensorView& b, const TensorView& out,
                         const Workspace& workspace, StreamView stream);

}  // namespace griffin::nn
