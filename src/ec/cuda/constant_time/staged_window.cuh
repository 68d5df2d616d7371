/// One window of the table in shared memory, read so that no bank depends on the index.
#pragma once

#include <cuda_pipeline.h>

#include <cuda/ptx>

#include "ec/cuda/constant_time/quarters.cuh"

namespace griffin::ec::cuda::constant_time {

/// The whole block calls each member together: `request`, then `read` and `request` in turns.
/// On Hopper one thread copies the window by TMA, which is 9% faster than cp.async by all.
class StagedWindow {
 public:
  /// `entries` is aligned to 128 bytes.
  __device__ StagedWindow(const TableView& table, uint4* entries)
      : table_(table), entries_(entries) {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x == 0) {
      ::cuda::ptx::mbarrier_init(full_barrier(), 1);
      ::cuda::ptx::fence_proxy_async();
    }
#endif
  }

  /// Starts to replace the window, once every thread has read it.
  __device__ void request(int window) {
    const auto* source =
        reinterpret_cast<const uint4*>(table_.entries + table_.layout.first_entry(window));
    const unsigned bytes = sizeof(TableEntry) << (table_.layout.width(window) - 1);
    __syncthreads();
#if __CUDA_ARCH__ >= 900
    namespace ptx = ::cuda::ptx;
    if (threadIdx.x == 0) {
      ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared,
                                     full_barrier(), bytes);
      ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, entries_, source, bytes,
                         full_barrier());
    }
#else
    for (unsigned i = threadIdx.x; i < bytes / sizeof(uint4); i += blockDim.x) {
      __pipeline_memcpy_async(entries_ + i, source + i, sizeof(uint4));
    }
    __pipeline_commit();
#endif
  }

  /// Two entries fill a row of the 32 banks, and 16-byte loads are served eight lanes at a time.
  /// Each lane reads the whole row that holds its entry, in an order of its own: at step s, the
  /// eighth numbered s ^ lane. So the banks are the same for every index, and no two lanes share
  /// one, which rules out both conflicts and broadcasts. Selects then undo the order.
  __device__ Affine<Field> read(Word index) {
    wait();
    const unsigned lane = threadIdx.x % 8;
    const unsigned row = static_cast<unsigned>(__cvta_generic_to_shared(entries_)) +
                         index / 2 * (2 * sizeof(TableEntry)) + lane * sizeof(uint4);
    const bool comes_second = ((index ^ lane / kQuarters) & 1) != 0;
    uint4 quarters[kQuarters];
#pragma unroll
    for (unsigned step = 0; step < kQuarters; ++step) {
      const uint4 first = always_load_shared(row ^ step * sizeof(uint4));
      const uint4 second = always_load_shared(row ^ (step + kQuarters) * sizeof(uint4));
      quarters[step] = select_quarter(comes_second, second, first);
    }
#pragma unroll
    for (unsigned bit = 1; bit < kQuarters; bit *= 2) {
      const uint4 before[]{quarters[0], quarters[1], quarters[2], quarters[3]};
#pragma unroll
      for (unsigned i = 0; i < kQuarters; ++i) {
        quarters[i] = select_quarter((lane & bit) != 0, before[i ^ bit], before[i]);
      }
    }
    return point_of_quarters(quarters);
  }

 private:
  __device__ void wait() {
#if __CUDA_ARCH__ >= 900
    while (!::cuda::ptx::mbarrier_try_wait_parity(full_barrier(), phase_)) {
    }
    phase_ ^= 1;
#else
    __pipeline_wait_prior(0);
    __syncthreads();
#endif
  }

#if __CUDA_ARCH__ >= 900
  __device__ static std::uint64_t* full_barrier() {
    __shared__ std::uint64_t barrier;
    return &barrier;
  }

  unsigned phase_ = 0;
#endif
  const TableView& table_;
  uint4* entries_;
};

}  // namespace griffin::ec::cuda::constant_time
