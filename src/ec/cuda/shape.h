/// How the curve kernels divide a batch. Plain host code, so that it is tested without a GPU.
///
/// Untuned, each multiprocessor runs one block, which owns a contiguous share of the rows and works
/// through it in tiles. In a tile, warps compute 32 rows at a time as fractions and store them in
/// slots of scratch; one inversion serves the whole block; then the warps finish the rows. With one
/// block, a multiprocessor is in one phase at a time, so only that phase's code needs its
/// instruction cache.
#pragma once

#include <cstdint>

#include "core/tuning/values.h"

namespace griffin::ec::cuda {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kAllLanes = 0xffffffff;

/// Leaves a thread 128 registers, which hold a point addition without spills. A tuned block
/// may be smaller, but its shared memory is laid out for this many.
inline constexpr int kBlockThreads = 512;
inline constexpr int kBlockWarps = kBlockThreads / kWarpSize;

/// One 32-byte field element for each lane of a warp.
inline constexpr int kWarpElementBytes = 32 * kWarpSize;

/// What a kernel keeps in scratch.
struct Footprint {
  int slot_elements = 0;    ///< For each row of a tile, besides its denominator.
  int thread_elements = 0;  ///< For each thread.
  bool points = false;      ///< Whether rows have a point to decode.
};

struct Shape {
  int blocks = 0;
  int depth = 0;                ///< Rows for each thread in a tile.
  std::int64_t pass_rows = 0;   ///< The most rows of one launch.
  int threads = kBlockThreads;  ///< In a block.
};

/// Where each part of the scratch starts, in bytes. It begins with a flag for each block.
struct ScratchLayout {
  std::int64_t points = 0;
  std::int64_t slots = 0;
  std::int64_t thread_elements = 0;
  std::int64_t size = 0;
};

ScratchLayout lay_out_scratch(const Footprint& footprint, const Shape& shape);

/// The fastest shape for `rows` rows whose scratch fits `budget` bytes, or else the smallest.
/// Tuned values are taken if all of them fit.
Shape choose_shape(const Footprint& footprint, std::int64_t rows, int processors,
                   std::int64_t budget, const tuning::Values& tuned = {});

}  // namespace griffin::ec::cuda

namespace griffin::ec::knob {

inline constexpr tuning::Knob kBlockThreads{"block_threads", 128, cuda::kBlockThreads,
                                            4 * cuda::kWarpSize};
inline constexpr tuning::Knob kBlocksPerProcessor{"blocks_per_processor", 1, 4};
inline constexpr tuning::Knob kRowsPerThread{"rows_per_thread", 1, 128};

}  // namespace griffin::ec::knob
