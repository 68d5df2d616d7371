#pragma once

#include <cuda.h>

#include "nn/gemm.h"

namespace griffin::nn::hopper {

/// Describes a 16-bit matrix to the copy engine, which moves it in boxes with rows of 64 or 32
/// elements, swizzled in shared memory. Beyond the matrix's edges, it reads zeros and writes
/// nothing.
CUtensorMap make_tensor_map(std::string_view operation, const ConstMatrix& matrix, int box_rows,
                            int box_columns = 64);

/// The same for a stack of matrices, of rank 2 to 5. A box lies within one matrix.
CUtensorMap make_tensor_map(std::string_view operation, const ConstTensorView& tensor, int box_rows,
                            int box_columns = 64);

}  // namespace griffin::nn::hopper
