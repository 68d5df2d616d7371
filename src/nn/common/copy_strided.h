/// The back ends of staging.h's `copy_strided`. The tensors are not empty.
#pragma once

#include <string_view>

#include "griffin/stream.h"
#include "griffin/tensor.h"

namespace griffin::nn {

namespace cpu {
void copy_strided(std::string_view operation, const ConstTensorView& source,
                  const TensorView& destination);
}

namespace cuda {
void copy_strided(std::string_view operation, const ConstTensorView& source,
                  const TensorView& destination, StreamView stream);
}

}  // namespace griffin::nn
