#include "ec/cuda/shape.h"

#include <algorithm>
#include <cmath>

#include "core/partition.h"
#include "core/scratch.h"
#include "ec/math/windows.h"

namespace griffin::ec::cuda {
namespace {

/// Small batches spread out until each of a multiprocessor's four schedulers has one warp.
constexpr int kLeastBlockWarps = 4;

/// Kernels count rows in 32 bits.
constexpr std::int64_t kLongestPass = 1 << 30;

/// Decoded points wait in scratch, so a pass with points is only this many tiles long.
constexpr int kTilesWithPoints = 2;

/// Each tile stalls for an inversion, and each slot must be wiped at the end. The sum of the two
/// is least near the square root, and flat enough that one tile serves a short share.
int best_slots(std::int64_t warps_of_rows) {
  constexpr int kOneTile = 16 * kBlockWarps;
  const auto balanced = static_cast<int>(8 * std::sqrt(static_cast<double>(warps_of_rows)));
  return static_cast<int>(
      std::min<std::int64_t>(warps_of_rows, std::clamp(balanced, kOneTile, kMostSlots)));
}

}  // namespace

ScratchLayout lay_out_scratch(const Footprint& footprint, const Shape& shape) {
  const std::int64_t grid_element_bytes = std::int64_t{shape.blocks} * kWarpElementBytes;
  const std::int64_t points = footprint.points ? shape.pass_rows : 0;
  ScratchLayout layout;
  layout.points = core::round_up(shape.blocks, core::kBufferAlignment);
  layout.slots = layout.points +
                 core::round_up(points * std::int64_t{sizeof(TableEntry)}, core::kBufferAlignment);
  layout.thread_elements = layout.slots + grid_element_bytes * shape.slots * footprint.slot_elements;
  layout.size =
      layout.thread_elements + grid_element_bytes * kBlockWarps * footprint.thread_elements;
  return layout;
}

Shape choose_shape(const Footprint& footprint, std::int64_t rows, int processors,
                   std::int64_t budget) {
  const std::int64_t warps = core::ceil_div(std::max<std::int64_t>(rows, 1), kWarpSize);
  Shape shape{.blocks = core::workers_for(core::ceil_div(warps, kLeastBlockWarps), 1, processors)};
  // Until every multiprocessor has a block, all blocks are alike: the scratch then never shrinks as
  // rows are added.
  const std::int64_t share =
      std::max<std::int64_t>(core::ceil_div(warps, shape.blocks), kLeastBlockWarps);
  for (shape.slots = best_slots(share);; --shape.slots) {
    const std::int64_t tile_rows = std::int64_t{shape.blocks} * shape.slots * kWarpSize;
    shape.pass_rows = std::min(rows, footprint.points ? kTilesWithPoints * tile_rows : kLongestPass);
    if (shape.slots <= kBlockWarps || lay_out_scratch(footprint, shape).size <= budget) return shape;
  }
}

}  // namespace griffin::ec::cuda
