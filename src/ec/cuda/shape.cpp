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

/// Deeper tiles need fewer inversions, but more scratch to wipe, and an inversion takes as long as
/// wiping six slots a warp. The sum is least at a depth of sqrt(6 · rows), and so flat there that a
/// short share is best taken as one tile.
int best_depth(std::int64_t rows_per_thread) {
  constexpr int kOneTile = 16;
  constexpr int kDeepest = 64;
  const auto balanced = static_cast<int>(std::sqrt(6.0 * static_cast<double>(rows_per_thread)));
  return core::workers_for(rows_per_thread, 1, std::clamp(balanced, kOneTile, kDeepest));
}

Shape shape_from(const tuning::Values& values, const Footprint& footprint, std::int64_t rows,
                 int processors) {
  Shape shape{.threads = values.value_or(knob::kBlockThreads, kBlockThreads)};
  const int most_blocks =
      processors * values.value_or(knob::kBlocksPerProcessor, kBlockThreads / shape.threads);
  shape.blocks = core::workers_for(core::ceil_div(rows, kLeastBlockRows), 1, most_blocks);
  const std::int64_t threads = std::int64_t{shape.blocks} * shape.threads;
  const std::int64_t share = core::ceil_div(rows, threads);
  shape.depth =
      core::workers_for(share, 1, values.value_or(knob::kRowsPerThread, best_depth(share)));
  shape.pass_rows = std::min(
      {rows, kLongestPass, footprint.points ? kTilesWithPoints * threads * shape.depth : rows});
  return shape;
}

}  // namespace

ScratchLayout lay_out_scratch(const Footprint& footprint, const Shape& shape) {
  const std::int64_t element_bytes =
      std::int64_t{shape.blocks} * (shape.threads / kWarpSize) * kWarpElementBytes;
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
                   std::int64_t budget, const tuning::Values& tuned) {
  const auto fits = [&](const Shape& shape) {
    return lay_out_scratch(footprint, shape).size <= budget;
  };
  Shape shape = shape_from(tuned, footprint, rows, processors);
  if (fits(shape)) return shape;
  shape = shape_from({}, footprint, rows, processors);
  while (shape.depth > 1 && !fits(shape)) {
    shape = shape_from({{knob::kRowsPerThread, shape.depth - 1}}, footprint, rows, processors);
  }
  return shape;
}

}  // namespace griffin::ec::cuda
