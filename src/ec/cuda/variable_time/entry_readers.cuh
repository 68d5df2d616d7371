/// Two ways for a thread to get table entries: `request` one, do other work, then `take` it.
/// Whole warps call both, with one request open at a time.
#pragma once

#include <cuda_pipeline.h>

#include "ec/cuda/columns.cuh"
#include "ec/cuda/shape.h"
#include "ec/math/windows.h"

namespace griffin::ec::cuda::variable_time {

/// In shared memory, a fifth quarter of padding avoids bank conflicts.
inline constexpr int kPaddedQuarters = kQuarters + 1;

/// Copies entries from global memory by cp.async. Four lanes fetch each entry together, as
/// one request: memory serves twice as many entries a second that way as with a lane each.
class GlobalTableReader {
 public:
  using Storage = uint4[kBlockThreads][kPaddedQuarters];

  __device__ GlobalTableReader(const TableEntry* entries, Storage& staging)
      : first_quarter_(reinterpret_cast<const uint4*>(entries) + threadIdx.x % kQuarters),
        staging_(staging) {
    // Hides the sum from the compiler, which would otherwise redo it for every entry.
    asm("" : "+l"(first_quarter_));
  }

  __device__ void request(Word index) {
    const unsigned first_of_four = threadIdx.x / kQuarters * kQuarters;
#pragma unroll
    for (int owner = 0; owner < kQuarters; ++owner) {
      const Word wanted = __shfl_sync(kAllLanes, index, owner, kQuarters);
      __pipeline_memcpy_async(&staging_[first_of_four + owner][threadIdx.x % kQuarters],
                              first_quarter_ + std::size_t{wanted} * kQuarters, sizeof(uint4));
    }
    __pipeline_commit();
  }

  __device__ TableEntry take() {
    __pipeline_wait_prior(0);
    __syncwarp();
    const TableEntry entry = load_entry(staging_[threadIdx.x]);
    __syncwarp();  // Every lane reads before a neighbour's next request overwrites its entry.
    return entry;
  }

 private:
  const uint4* first_quarter_;  ///< The part of entry 0 that this lane would fetch.
  Storage& staging_;
};

/// Keeps the whole table of the narrowest window in shared memory.
class SharedTableReader {
 public:
  static constexpr int kEntries = WindowLayout(kNarrowestWindow).entries();
  using Storage = uint4[kEntries][kPaddedQuarters];

  /// The whole block constructs it together.
  __device__ SharedTableReader(const TableEntry* entries, Storage& table) : table_(table) {
    for (unsigned i = threadIdx.x; i < kEntries * kQuarters; i += blockDim.x) {
      table[i / kQuarters][i % kQuarters] = reinterpret_cast<const uint4*>(entries)[i];
    }
    __syncthreads();
  }

  __device__ void request(Word index) { index_ = index; }
  __device__ TableEntry take() { return load_entry(table_[index_]); }

 private:
  Storage& table_;
  Word index_ = 0;
};

}  // namespace griffin::ec::cuda::variable_time
