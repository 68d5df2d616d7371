/// Tensor maps: how the host describes a tensor to TMA.
#pragma once

#include <cuda.h>

#include <string_view>

#include "nn/common/matrix.h"

namespace griffin::nn::hopper {

/// L2 promotion: whether it also fetches the 128 bytes beside those that a box asks for. That pays
/// where several blocks come for them later. Otherwise it only sends half as much again across the
/// chip.
enum class Read : std::uint8_t { exact, ahead };

/// For a 16-bit matrix, which TMA moves in boxes with rows of 64 or 32
/// elements, swizzled in shared memory. Beyond the matrix's edges, it reads zeros and writes
/// nothing.
CUtensorMap make_tensor_map(std::string_view operation, const ConstMatrix& matrix, int box_rows,
                            int box_columns, Read read);

/// The same for a stack of matrices, of rank 2 to 5. A box lies within one matrix.
CUtensorMap make_tensor_map(std::string_view operation, const ConstTensorView& tensor, int box_rows,
                            int box_columns = 64, Read read = Read::ahead);

/// The longest row that a box can have. Its map counts columns in words of 8 bytes.
inline constexpr int kLongRowWords = 256;
inline constexpr int kLongRowBytes = 8 * kLongRowWords;

/// For boxes of such rows, which are not swizzled.
CUtensorMap make_long_row_map(std::string_view operation, const ConstMatrix& matrix, int box_rows);

}  // namespace griffin::nn::hopper
