/// How a product is cut into tiles and dealt to a Hopper GPU's blocks. None of it needs CUDA.
#pragma once

#include <cstdint>

#include "core/host_device.h"
#include "nn/gemm.h"

namespace griffin::nn::hopper {

/// Two warpgroups, of the 64 rows that one wgmma covers.
inline constexpr int kTileRows = 128;
/// 128 bytes, the widest row that the copy engine swizzles.
inline constexpr int kTileDepth = 64;
/// A tile's width counts rows of weights. With a gate, half of them are the gate's, so the tile
/// yields half as many columns. The wide one fills the registers; the narrow one is for products
/// with too few wide tiles to go round.
inline constexpr int kWideTile = 256;
inline constexpr int kNarrowTile = 128;

/// A stack is the tiles of one cluster: one above another, so that they share their weights.
struct StackPosition {
  int row = 0;
  int column = 0;
};

/// The order of the stacks: down each column of a band of rows, and through the bands back and
/// forth. Those in flight together then form a patch, whose operands they share through L2.
struct StackOrder {
  int rows = 0;
  int columns = 0;
  int band_rows = 0;

  [[nodiscard]] GRIFFIN_HOST_DEVICE int count() const { return rows * columns; }

  GRIFFIN_HOST_DEVICE StackPosition operator[](int index) const {
    const int band = index / (band_rows * columns);
    const int top = band * band_rows;
    const int height = rows - top < band_rows ? rows - top : band_rows;
    const int in_band = index - top * columns;
    const int column = in_band / height;
    return {top + in_band % height, band % 2 == 0 ? column : columns - 1 - column};
  }
};

struct Plan {
  int tile_width = 0;
  int cluster = 0;  ///< Blocks in a cluster, and so tiles in a stack: 1 or 2.
  int blocks = 0;   ///< Each stays on its multiprocessor, and takes tile after tile.
  StackOrder order;
};

/// Whether the type is 16-bit, and the sizes are ones that the copy engine can address.
bool can_serve(const GemmShape& shape);

Plan make_plan(const GemmShape& shape, int tile_width, int cluster, int processors);

/// The plan expected to be fastest. `shape` is not empty.
Plan choose_plan(const GemmShape& shape, int processors);

}  // namespace griffin::nn::hopper
