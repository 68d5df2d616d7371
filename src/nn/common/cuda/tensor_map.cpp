#include "nn/common/cuda/tensor_map.h"

#include <array>

#include "core/cuda/driver.h"
#include "core/dtype.h"
#include "core/fail.h"

namespace griffin::nn::hopper {
namespace {

CUtensorMap encode_map(std::string_view operation, const ConstTensorView& tensor,
                       CUtensorMapDataType type, int box_rows, int box_columns,
                       CUtensorMapSwizzle swizzle, Read read) {
  static const auto encode = GRIFFIN_DRIVER_FUNCTION(operation, cuTensorMapEncodeTiled);
  constexpr int kMostAxes = 5;
  // The innermost axis comes first, and its stride is implied.
  std::array<cuuint64_t, kMostAxes> sides{};
  std::array<cuuint64_t, kMostAxes> strides{};
  for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
    sides.at(axis) = tensor.shape[-1 - axis];
    strides.at(axis) = tensor.strides[-1 - axis] * element_size(tensor.dtype);
  }
  const std::array box{static_cast<cuuint32_t>(box_columns), static_cast<cuuint32_t>(box_rows), 1U,
                       1U, 1U};
  const std::array<cuuint32_t, kMostAxes> steps{1, 1, 1, 1, 1};
  CUtensorMap map{};
  const CUresult result = encode(
      &map, type, tensor.shape.rank(), const_cast<void*>(tensor.data), sides.data(), &strides[1],
      box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
      read == Read::ahead ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B : CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result != CUDA_SUCCESS) {
    core::fail(operation, "cuTensorMapEncodeTiled failed with error {} for shape {}, strides {}",
               static_cast<int>(result), to_string(tensor.shape), to_string(tensor.strides));
  }
  return map;
}

}  // namespace

CUtensorMap make_tensor_map(std::string_view operation, const ConstMatrix& matrix, int box_rows,
                            int box_columns, Read read) {
  const ConstTensorView tensor(matrix.data, matrix.dtype, {matrix.rows, matrix.columns},
                               {matrix.pitch, 1}, {});
  return make_tensor_map(operation, tensor, box_rows, box_columns, read);
}

CUtensorMap make_tensor_map(std::string_view operation, const ConstTensorView& tensor, int box_rows,
                            int box_columns, Read read) {
  core::check_dtype(operation, "an operand of TMA", tensor.dtype, core::kHalfTypes);
  return encode_map(operation, tensor, CU_TENSOR_MAP_DATA_TYPE_UINT16, box_rows, box_columns,
                    box_columns == 64 ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_64B,
                    read);
}

CUtensorMap make_long_row_map(std::string_view operation, const ConstMatrix& matrix, int box_rows) {
  const std::int64_t per_word = element_size(DType::int64) / element_size(matrix.dtype);
  const ConstTensorView words(matrix.data, DType::int64, {matrix.rows, matrix.columns / per_word},
                              {matrix.pitch / per_word, 1}, {});
  return encode_map(operation, words, CU_TENSOR_MAP_DATA_TYPE_INT64, box_rows, kLongRowWords,
                    CU_TENSOR_MAP_SWIZZLE_NONE, Read::exact);
}

}  // namespace griffin::nn::hopper
