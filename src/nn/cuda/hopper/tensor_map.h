#pragma once

#include <cuda.h>

#include "nn/gemm.h"

namespace griffin::nn::hopper {

/// Describes a 16-bit matrix to the copy engine, which moves it in boxes with rows of 128 bytes,
/// swizzled in shared memory. Beyond the matrix's edges, it reads zeros and writes nothing.
CUtensorMap make_tensor_map(std::string_view operation, const ConstMatrix& matrix, int box_rows);

}  // namespace griffin::nn::hopper
