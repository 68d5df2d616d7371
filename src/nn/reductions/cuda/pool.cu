// Pooling of a ragged batch: a block takes a sequence, and each thread walks down its columns.
#include "nn/common/cuda/packs.cuh"
#include "nn/common/cuda/pdl_launch.cuh"
#include "nn/reductions/pool.h"

namespace griffin::nn::reductions {
namespace {

constexpr int kThreads = 256;

template <class Element>
__global__ void __launch_bounds__(kThreads) pool_kernel(const __grid_constant__ Pool job) {
  cuda::pdl_sync();
  for (std::int64_t column = threadIdx.x; column < job.out.columns; column += kThreads) {
    cuda::row_of<float>(job.out, blockIdx.x)[column] = job.of(blockIdx.x, [&](std::int64_t row) {
      return float(cuda::row_of<Element>(job.x, row)[column]);
    });
  }
}

}  // namespace

void run_on_gpu(std::string_view operation, const Pool& job, StreamView stream) {
  const auto kernel = core::dispatch(
      operation, core::kFloatTypes, job.x.dtype,
      []<DType kType>(core::Tag<kType>) { return pool_kernel<core::cuda::Element<kType>>; });
  cuda::launch_with_pdl({.operation = operation,
                         .kernel = "pool",
                         .grid = dim3(job.out.rows),
                         .block = kThreads,
                         .stream = stream},
                        kernel, job);
}

}  // namespace griffin::nn::reductions
