#include "ec/cuda/shape.h"

#include <algorithm>
#include <cmath>

#include "core/partition.h"
#include "core/scratch.h"
#include "ec/math/windows.h"

namespace griffin::ec::cuda {
namespace {

/// Small batches spread out until each of a multiprocessor's four schedulers has one warp.
constexpr int kLeastBlockRows = 4 * kWarpSize;

/// Kernels count rows in 32 bits.
constexpr std::int64_t kLongestPass = 1 << 30;

/// Decoded points wait in scratch, so a pass with points is only this many tiles long.
constexpr int kTilesWithPoints = 2;

/// Each tile stalls for an inversion, which takes as long as wiping six slots a warp at the end.
/// The sum of the two is least near a square root, and so flat that one tile serves a short share.
int best_depth(std::int64_t rows_per_thread) {
  constexpr int kOneTile = 16;
  constexpr int kDeepest = 64;
  const auto balanced = static_cast<int>(std::sqrt(6.0 * static_cast<double>(rows_per_thread)));
  return core::workers_for(rows_per_thread, 1, std::clamp(balanced, kOneTile, kDeepest));
}

}  // namespace

ScratchLayout lay_out_scratch(const Footprint& footprint, const Shape& shape) {
  const std::int64_t element_bytes = std::int64_t{shape.blocks} * kBlockWarps * kWarpElementBytes;
  const std::int64_t point_bytes =
      footprint.points ? shape.pass_rows * std::int64_t{sizeof(TableEntry)} : 0;
  ScratchLayout layout;
  layout.points = core::round_up(shape.blocks, core::kBufferAlignment);
  layout.slots = layout.points + core::round_up(point_bytes, core::kBufferAlignment);
  layout.thread_elements =
      layout.slots + element_bytes * shape.depth * (footprint.slot_elements + 1);
  layout.size = layout.thread_elements + element_bytes * footprint.thread_elements;
  return layout;
}

Shape choose_shape(const Footprint& footprint, std::int64_t rows, int processors,
                   std::int64_t budget) {
  Shape shape{.blocks = core::workers_for(core::ceil_div(rows, kLeastBlockRows), 1, processors)};
  const std::int64_t threads = std::int64_t{shape.blocks} * kBlockThreads;
  for (shape.depth = best_depth(core::ceil_div(rows, threads));; --shape.depth) {
    shape.pass_rows =
        std::min(rows, footprint.points ? kTilesWithPoints * threads * shape.depth : kLongestPass);
    if (shape.depth == 1 || lay_out_scratch(footprint, shape).size <= budget) return shape;
  }
}

}  // namespace griffin::ec::cuda
