/// Marks code that is one source for the host and the GPU.
#pragma once

#ifdef __CUDACC__
#define GRIFFIN_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define GRIFFIN_HOST_DEVICE inline __attribute__((always_inline))
#endif

// A GPU keeps an array in registers only if every index is a constant, so its loops are unrolled.
#ifdef __CUDA_ARCH__
#define GRIFFIN_UNROLL _Pragma("unroll")
#define GRIFFIN_NO_UNROLL _Pragma("unroll 1")
#else
#define GRIFFIN_UNROLL
#define GRIFFIN_NO_UNROLL
#endif

#define GRIFFIN_RARELY(condition) (__builtin_expect(static_cast<long>(condition), 0) != 0)
