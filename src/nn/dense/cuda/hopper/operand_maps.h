/// Tensor maps that never read past a matrix's last row.
///
/// TMA would fill such rows with zeros, but the whole GPU gets only about 8 of them a nanosecond.
/// So the last box has a map of its own, and the rest of its tile keeps whatever it held. That
/// spoils only results outside the matrix.
#pragma once

#include "core/host_device.h"
#include "nn/common/cuda/tensor_map.h"
#include "nn/dense/cuda/hopper/plan.h"

namespace griffin::nn::hopper {

struct OperandMaps {
  CUtensorMap whole;
  CUtensorMap ragged;

  /// For a box with `rows_left` of the matrix, at least one, from its first row on.
  [[nodiscard]] GRIFFIN_HOST_DEVICE const CUtensorMap& for_box(int rows_left, int box_rows) const {
    return rows_left >= box_rows ? whole : ragged;
  }
};

/// For boxes of kTileK columns, which follow each other from `first_row` on.
inline OperandMaps make_operand_maps(std::string_view operation, const ConstMatrix& matrix,
                                     int first_row, int box_rows, Read read) {
  const auto last_rows = static_cast<int>((matrix.rows - first_row) % box_rows);
  const CUtensorMap whole = make_tensor_map(operation, matrix, box_rows, kTileK, read);
  return {whole,
          last_rows == 0 ? whole : make_tensor_map(operation, matrix, last_rows, kTileK, read)};
}

/// What such boxes bring to a k-tile of `tile_rows`.
GRIFFIN_HOST_DEVICE constexpr int loaded_bytes(int rows_left, int tile_rows) {
  return (rows_left < 0 ? 0 : rows_left < tile_rows ? rows_left : tile_rows) * kRowBytes;
}

}  // namespace griffin::nn::hopper
