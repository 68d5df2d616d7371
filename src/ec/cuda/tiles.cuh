/// The loop that the curve kernels share; shape.h describes it.
#pragma once

#include "core/partition.h"
#include "ec/cuda/batch_inverse.cuh"
#include "ec/cuda/columns.cuh"
#include "ec/cuda/kernels.h"
#include "ec/math/encoding.h"

namespace griffin::ec::cuda {

/// The status of a row that the fast path left to `launch_slow_rows`.
inline constexpr auto kUnfinished = static_cast<Status>(0xff);

__device__ __forceinline__ core::Range rows_of_block(std::int64_t rows) {
  return core::share_of(rows, gridDim.x, blockIdx.x, kWarpSize);
}

/// Runs this block's rows through a method, which has:
///   Field32 begin(row, prefix, slot): parks a row's result as a fraction, with `prefix` multiplied
///     into its numerator, and returns the denominator: zero if the row is invalid or special.
///   Affine<Field32> finish(inverse, slot): the result, given 1 / (prefix · denominator).
/// Element 0 of a slot is the denominator; the method has the rest.
template <class Method>
__device__ __forceinline__ void run_tiles(const Pass& pass, Method& method) {
  constexpr int kSlotBytes = Method::kSlotElements * kWarpElementBytes;
  constexpr int kNone = -1;
  __shared__ int next_slot;
  __shared__ std::int16_t slot_before[kMostSlots];

  const Job& job = pass.job;
  const core::Range share = rows_of_block(job.rows);
  // A pass is short enough to count its rows in 32 bits, which saves registers.
  const auto end = static_cast<int>(share.end);
  const int lane = static_cast<int>(threadIdx.x % kWarpSize);
  const int capacity = pass.shape.slots;
  std::byte* const slots = pass.slots + std::size_t{blockIdx.x} * capacity * kSlotBytes;
  if (threadIdx.x == 0) pass.has_slow_rows[blockIdx.x] = false;

#ifndef X_NOSTAGGER
  int count = share.size() > capacity * kWarpSize ? capacity * (blockIdx.x % 4 + 1) / 4 : capacity;
#else
  int count = capacity;
#endif
  if (threadIdx.x == 0) next_slot = 0;
  __syncthreads();
  for (auto tile = static_cast<int>(share.begin); tile < end; tile += count * kWarpSize, count = capacity) {
    Field32 product = one<Field32>();
    int newest = kNone;
    while (true) {
#ifdef X_STATIC
      const int index = newest == kNone ? threadIdx.x / kWarpSize : newest + kBlockWarps;
#else
      const int index = __shfl_sync(kAllLanes, lane == 0 ? atomicAdd(&next_slot, 1) : 0, 0);
#endif
      if (index >= count || tile + index * kWarpSize >= end) break;
      if (lane == 0) slot_before[index] = newest;
      newest = index;
      const int row = tile + index * kWarpSize + lane;
      const ScratchColumn slot(slots + index * kSlotBytes);
      // Lanes past the end repeat the last row, since their warp may need them to fetch.
      Field32 denominator = method.begin(min(row, end - 1), product, slot);
      const bool slow = is_zero(denominator);
      if (row < end) job.status[row] = slow ? kUnfinished : Status::ok;
      if (slow) {
        pass.has_slow_rows[blockIdx.x] = true;
        denominator = one<Field32>();
      }
      slot.put(0, denominator);
      product = product * denominator;
    }

    Field32 inverse = invert_across_block(product);
    if (threadIdx.x == 0) next_slot = 0;
    while (newest != kNone) {
      const int row = tile + newest * kWarpSize + lane;
      const ScratchColumn slot(slots + newest * kSlotBytes);
      newest = slot_before[newest];
#ifndef X_NOPREFETCH
      if (newest != kNone) {
        for (int at = lane * 128; at < kSlotBytes; at += kWarpSize * 128) {
          asm volatile("prefetch.global.L2 [%0];" ::"l"(slots + newest * kSlotBytes + at));
        }
      }
#endif
      const Field32 denominator = slot.get(0);
      const Affine<Field32> result = Method::finish(inverse, slot);
      inverse = inverse * denominator;
      if (row < end) encode_point(result, job.out_format, job.out_row(row));
    }
    __syncthreads();
  }
}

}  // namespace griffin::ec::cuda
