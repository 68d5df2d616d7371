/// How a product is cut into tiles and dealt to a Hopper GPU's blocks. None of it needs CUDA.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/host_device.h"
#include "nn/dense/gemm.h"

namespace griffin::nn::hopper {

/// 128 bytes, the widest row that the copy engine swizzles.
inline constexpr int kTileDepth = 64;

/// The results that a block works on at a time. Its width counts rows of weights: with a gate, half
/// of them are the gate's, so the tile yields half as many columns.
struct Tile {
  int rows = 0;
  int width = 0;
  /// Whether two consumers take whole tiles in turns, so that one's epilogue hides behind the
  /// other's products. Otherwise two or three consumers divide its rows.
  bool in_turns = false;
  int stages = 0;  ///< Of operands, in shared memory.

  [[nodiscard]] constexpr int consumers() const { return rows == 192 ? 3 : 2; }

  /// Whether a consumer has the registers to keep its results, and writes them out during the
  /// products of its next tile.
  [[nodiscard]] constexpr bool holds_results() const { return !in_turns && rows == 128; }

  /// Whether blocks can divide its depth. Larger tiles' sums take too long to exchange.
  [[nodiscard]] constexpr bool may_split() const { return in_turns && width <= 128; }

  /// A gate's epilogue is too long to leave in the open, but for the largest tile's savings.
  [[nodiscard]] constexpr bool serves(Epilogue epilogue) const {
    return in_turns || rows == 256 || epilogue != Epilogue::swiglu;
  }

  constexpr bool operator==(const Tile&) const = default;
};

/// From the one that moves the least data for each multiplication to the one that moves the most.
inline constexpr std::array kTiles{Tile{256, 192, false, 3}, Tile{128, 256, false, 4},
                                   Tile{192, 192, false, 4}, Tile{128, 192, true, 4},
                                   Tile{128, 128, true, 6},  Tile{64, 128, true, 8},
                                   Tile{64, 64, true, 8}};

inline constexpr int kMostSplits = 4;

/// The largest cluster that shares operands.
inline constexpr int kQuad = 4;

/// Tiles that neighbouring blocks take together. Those above one another can share their weights,
/// and those side by side their input.
struct Stack {
  int rows = 1;     ///< 1, 2 or 4.
  int columns = 1;  ///< 1, or 2 beside two rows.

  [[nodiscard]] GRIFFIN_HOST_DEVICE constexpr int size() const { return rows * columns; }
};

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

/// Columns that one kind of tile covers.
struct Pass {
  Tile tile;
  Stack stack;
  int blocks = 0;  ///< Each stays on its multiprocessor, and takes tile after tile.
  StackOrder order;
  int stages = tile.stages;  ///< Those in use: from two to all that the tile has.
  /// Blocks that divide each tile's depth, as a cluster. If there are several, a stack is one
  /// tile and no block has a second.
  int splits = 1;
};

struct Plan : Pass {
  /// Smaller tiles for the last columns, which would leave most of a wave of the first pass idle.
  std::optional<Pass> rest{};
};

/// Of the result, for a whole tile.
constexpr int columns_of(const Tile& tile, Epilogue epilogue) {
  return tile.width / weight_count(epilogue);
}

/// Of the result, with any that overhang its edge.
constexpr std::int64_t columns_of(const Pass& pass, Epilogue epilogue) {
  return std::int64_t{pass.order.columns} * pass.stack.columns * columns_of(pass.tile, epilogue);
}

/// Whether so few blocks need the same weights that they read them at one moment, and never again.
constexpr bool streams_weights(const GemmShape& shape) { return shape.rows <= 512; }

/// Whether the weights are the smaller operand, and small enough to stay in L2. Each wave then
/// takes whole rows of tiles, so that no later one needs its input.
constexpr bool streams_input(const GemmShape& shape) {
  constexpr std::int64_t kResidentElements = 4 << 20;
  const std::int64_t weight_rows = shape.columns * weight_count(shape.epilogue);
  return !streams_weights(shape) && weight_rows <= shape.rows &&
         weight_rows * shape.depth <= kResidentElements;
}

/// Whether it takes long enough, at about 50 microseconds, to repay the second launch that quads
/// need.
constexpr bool repays_quads(const GemmShape& shape) {
  constexpr double kLeastMultiplications = 1.6e10;
  const auto results = static_cast<double>(shape.rows) * static_cast<double>(shape.columns);
  return results * weight_count(shape.epilogue) * static_cast<double>(shape.depth) >=
         kLeastMultiplications;
}

/// Whether the copy engine's coordinates reach every element.
bool can_address(const GemmShape& shape);

/// Whether the type is 16-bit too, and all rows are whole vectors.
bool can_serve(const GemmShape& shape);

/// With this tile, in clusters of 1, 2 or 4, for all but the rest.
Plan make_plan(const GemmShape& shape, const Tile& tile, int cluster, int processors);

/// With `splits` blocks for each tile, if the tile and the depth allow it and they all fit at once.
std::optional<Plan> make_split_plan(const GemmShape& shape, const Tile& tile, int splits,
                                    int processors);

/// The plan expected to be fastest. `shape` is not empty.
Plan choose_plan(const GemmShape& shape, int processors);

}  // namespace griffin::nn::hopper
