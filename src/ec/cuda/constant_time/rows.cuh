/// How the constant-time kernels deal rows to threads, and where a row waits between kernels.
#pragma once

#include <algorithm>

#include "core/cuda/launch.h"
#include "core/partition.h"
#include "ec/cuda/columns.cuh"
#include "ec/cuda/constant_time/kernels.h"

namespace griffin::ec::cuda::constant_time {

using Field = Field32<Timing::constant>;

inline constexpr int kWarpForEachScheduler = 4 * kWarpSize;

/// A block for each multiprocessor, no larger than it takes to finish in the fewest turns.
inline core::cuda::Launch launch_for(const Pass& pass, std::string_view kernel, int most_threads,
                                     const Context& context) {
  const std::int64_t blocks =
      std::min<std::int64_t>(pass.processors, core::ceil_div(pass.job.rows, kWarpForEachScheduler));
  const std::int64_t turns = core::ceil_div(pass.job.rows, blocks * most_threads);
  const std::int64_t threads =
      core::round_up(core::ceil_div(pass.job.rows, blocks * turns), kWarpForEachScheduler);
  return {.operation = context.operation,
          .kernel = kernel,
          .grid = static_cast<unsigned>(blocks),
          .block = static_cast<unsigned>(threads),
          .stream = context.stream};
}

__device__ __forceinline__ int rows_per_turn() { return gridDim.x * blockDim.x; }

/// `row` is one of this lane's.
__device__ __forceinline__ ScratchColumn<Field> elements_of(const Pass& pass, int row) {
  return ScratchColumn<Field>(pass.elements + std::size_t{static_cast<unsigned>(row) / kWarpSize} *
                                                  (kElements * kWarpElementBytes));
}

__device__ __forceinline__ void put_product(const ScratchColumn<Field>& elements,
                                            const Jacobian<Field>& product) {
  elements.put(kX, product.x);
  elements.put(kY, product.y);
  elements.put(kZ, product.z);
}

__device__ __forceinline__ Jacobian<Field> get_product(const ScratchColumn<Field>& elements) {
  return {elements.get(kX), elements.get(kY), elements.get(kZ)};
}

/// Calls `compute(row, is_last_turn)` on all threads of the block together, and keeps the product
/// that it returns. Threads past the end repeat the last row, since the block synchronises.
template <class Compute>
__device__ __forceinline__ void for_each_product(const Pass& pass, Compute compute) {
  const auto rows = static_cast<int>(pass.job.rows);
  for (int first = blockIdx.x * blockDim.x; first < rows; first += rows_per_turn()) {
    const int row = first + threadIdx.x;
    const Jacobian<Field> product = compute(min(row, rows - 1), first + rows_per_turn() >= rows);
    if (row < rows) put_product(elements_of(pass, row), product);
  }
}

}  // namespace griffin::ec::cuda::constant_time
