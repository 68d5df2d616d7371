/// The product of two tiles in L1.
#pragma once

#include <tops.h>
#include <tops/tops_runtime.h>

#include "plan.h"

namespace griffin::gcu {

/// result[rows, columns] = left[rows, depth]·right[depth, columns], or += if `adds`. All are dense,
/// so rows start on vectors only if `columns` is a multiple of kLanes.
struct TileProduct {
  float* result;
  float* left;
  float* right;
  int rows;
  int depth;
  int columns;
  bool adds;
};

/// kRows by kVectors of the result, in registers through the whole depth.
template <int kRows, int kVectors>
__device__ __forceinline__ void multiply_patch(const TileProduct& tile, int row, int column) {
  constexpr int kSums = kRows * kVectors;
  const auto result = [&](int index) {
    return tile.result + (row + index / kVectors) * tile.columns + column +
           index % kVectors * kLanes;
  };
  vfloat sums[kSums];
#pragma unroll
  for (int index = 0; index < kSums; ++index) {
    sums[index] = tile.adds ? tops::vload<vfloat>(result(index)) : tops::vzero<vfloat>();
  }
  for (int k = 0; k < tile.depth; ++k) {
#pragma unroll
    for (int vector = 0; vector < kVectors; ++vector) {
      const vfloat right =
          tops::vload<vfloat>(tile.right + k * tile.columns + column + vector * kLanes);
#pragma unroll
      for (int line = 0; line < kRows; ++line) {
        const vfloat left = tops::vbroadcast<vfloat>(tile.left[(row + line) * tile.depth + k]);
        vfloat& sum = sums[line * kVectors + vector];
        sum = tops::vadd(sum, tops::vmul(left, right));
      }
    }
  }
#pragma unroll
  for (int index = 0; index < kSums; ++index) tops::vstore(sums[index], result(index));
}

__device__ __forceinline__ void multiply_scalars(const TileProduct& tile) {
  for (int row = 0; row < tile.rows; ++row) {
    for (int column = 0; column < tile.columns; ++column) {
      float& result = tile.result[row * tile.columns + column];
      float sum = tile.adds ? result : 0;
      for (int k = 0; k < tile.depth; ++k) {
        sum += tile.left[row * tile.depth + k] * tile.right[k * tile.columns + column];
      }
      result = sum;
    }
  }
}

/// Unrolled over rows, which share each load of `right`; the rows left over, along their columns.
template <int kAccumulators>
__device__ void multiply(const TileProduct& tile) {
  if (tile.columns % kLanes != 0) return multiply_scalars(tile);
  int row = 0;
  for (; row + kAccumulators <= tile.rows; row += kAccumulators) {
    for (int column = 0; column < tile.columns; column += kLanes) {
      multiply_patch<kAccumulators, 1>(tile, row, column);
    }
  }
  for (; row < tile.rows; ++row) {
    int column = 0;
    for (; column + 4 * kLanes <= tile.columns; column += 4 * kLanes) {
      multiply_patch<1, 4>(tile, row, column);
    }
    for (; column < tile.columns; column += kLanes) multiply_patch<1, 1>(tile, row, column);
  }
}

}  // namespace griffin::gcu
