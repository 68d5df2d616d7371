/// The host model's stand-in for TopsCC's runtime header: keywords, launches and device memory.
#pragma once

#include <cstddef>

namespace griffin::gcu::model {

struct Index {
  int x;
};

/// Runs call(closure) on every thread of the grid, and returns when they have all ended.
void run_grid(int blocks, int threads, int shared_bytes, void (*call)(void*), void* closure);

template <typename... Parameters>
auto launcher(void (*kernel)(Parameters...), int blocks, int threads, int shared_bytes) {
  return [=](Parameters... arguments) {
    auto call = [&] { kernel(arguments...); };
    run_grid(
        blocks, threads, shared_bytes,
        [](void* closure) { (*static_cast<decltype(call)*>(closure))(); }, &call);
  };
}

}  // namespace griffin::gcu::model

#define GRIFFIN_GCU_LAUNCH ::griffin::gcu::model::launcher

// NOLINTBEGIN(readability-identifier-naming): the names are Enflame's.

#define __global__
#define __device__
#define __forceinline__ inline
#define __local__   // A thread's stack is its L1.
#define __shared__  // The one array is griffin::gcu::shared_memory, which the model defines.
#define __valigned__ __attribute__((aligned(128)))

inline thread_local griffin::gcu::model::Index threadIdx, blockIdx, blockDim, gridDim;

void __syncthreads();

enum topsError_t { topsSuccess, topsErrorInvalidValue, topsErrorLaunchFailure };
enum topsMemcpyKind { topsMemcpyHostToDevice, topsMemcpyDeviceToHost };

topsError_t topsMalloc(void** pointer, std::size_t bytes);
topsError_t topsFree(void* pointer);
topsError_t topsMemcpy(void* to, const void* from, std::size_t bytes, topsMemcpyKind kind);
topsError_t topsGetLastError();
inline topsError_t topsDeviceSynchronize() { return topsSuccess; }
inline topsError_t topsStreamSynchronize(std::nullptr_t /*stream*/) { return topsSuccess; }

// NOLINTEND(readability-identifier-naming)
