/// The loop that the variable-time kernels share: Montgomery's batch inversion at two levels. A
/// thread computes its rows of a tile as fractions, stores them in scratch, and keeps the prefix
/// product of their denominators. The block inverts all the threads' products at once. Each thread
/// then goes back through its rows, and encodes them. shape.h sizes the tiles.
#pragma once

#include "core/partition.h"
#include "ec/cuda/batch_inverse.cuh"
#include "ec/cuda/columns.cuh"
#include "ec/cuda/variable_time/kernels.h"
#include "ec/math/encoding.h"

namespace griffin::ec::cuda::variable_time {

using Field = VariableTimeField32;
using Slot = ScratchColumn<Field>;

/// The status of a row that the fast path left to `launch_slow_rows`.
inline constexpr auto kUnfinished = static_cast<Status>(0xff);

__device__ __forceinline__ core::Range rows_of_block(std::int64_t rows) {
  return core::share_of(rows, gridDim.x, blockIdx.x, kWarpSize);
}

/// Runs this block's rows through a method, which has:
///   kSlotElements: how many field elements a row keeps in scratch.
///   Field begin(row, prefix, slot): stores a row's result as a fraction, with `prefix()` in its
///     numerator, and returns the denominator: zero if the row is invalid or special.
///   Affine<Field> finish(inverse, slot): the result, given 1 / (prefix · denominator).
/// `threads` is the block's size.
template <class Method>
__device__ __forceinline__ void run_tiles(const Pass& pass, Method& method, int threads) {
  constexpr int kDenominator = Method::kSlotElements;
  constexpr int kSlotBytes = (Method::kSlotElements + 1) * kWarpElementBytes;
  const unsigned warps = static_cast<unsigned>(threads) / kWarpSize;
  const Multiplication& job = pass.job;
  const core::Range share = rows_of_block(job.rows);
  // A pass is short enough to count its rows in 32 bits, which saves registers.
  const auto end = static_cast<int>(share.end);
  const auto lane = static_cast<int>(threadIdx.x % kWarpSize);
  // Through a shuffle, so that the compiler knows that it is warp-uniform.
  const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarpSize, 0);
  const auto slot_at = [&](int step) {
    const unsigned index = (blockIdx.x * warps + warp) * pass.shape.depth + step;
    return Slot(pass.slots + std::size_t{index} * kSlotBytes);
  };
  // The product of a thread's denominators so far. The methods have no registers to spare for it.
  __shared__ SharedColumn<kWords>::Storage product_storage;
  const SharedColumn<kWords> running_product(product_storage);
  const auto prefix = [&] { return Field{running_product.load()}; };
  if (threadIdx.x == 0) pass.has_slow_rows[blockIdx.x] = false;
  __syncthreads();

  const int tile_rows = pass.shape.depth * threads;
  for (auto tile = static_cast<int>(share.begin); tile < end; tile += tile_rows) {
    const auto first_row_at = [&](int step) { return tile + step * threads + warp * kWarpSize; };
    running_product.store({1});
    int step = 0;
    for (; step < pass.shape.depth && first_row_at(step) < end; ++step) {
      const Slot slot = slot_at(step);
      // Lanes past the end repeat the last row, since a warp fetches table entries together.
      Field denominator = method.begin(min(first_row_at(step) + lane, end - 1), prefix, slot);
      const bool slow = is_zero(denominator);
      const int row = first_row_at(step) + lane;
      if (row < end) job.status[row] = slow ? kUnfinished : Status::ok;
      if (slow) {
        pass.has_slow_rows[blockIdx.x] = true;
        denominator = one<Field>();
      }
      slot.put(kDenominator, denominator);
      running_product.store((prefix() * denominator).words);
    }

    Field inverse = invert_across_block(prefix(), warps);
    while (step-- > 0) {
      const Slot slot = slot_at(step);
      const Field denominator = slot.get(kDenominator);
      const Affine<Field> result = Method::finish(inverse, slot);
      inverse = inverse * denominator;
      const int row = first_row_at(step) + lane;
      if (row < end) encode_point(result, job.out_format, job.out_row(row));
    }
  }
}

}  // namespace griffin::ec::cuda::variable_time
