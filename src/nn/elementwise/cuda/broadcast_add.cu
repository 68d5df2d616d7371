// A sum of operands that broadcast: a grid-stride loop with an offset calculator, like PyTorch's.
// A thread takes one 16-byte pack of the result, or one element where the operands are not aligned.
// An input that repeats is read again from the caches, and never copied.
#include "core/partition.h"
#include "nn/common/cuda/packs.cuh"
#include "nn/common/cuda/pdl_launch.cuh"
#include "nn/elementwise/plan.h"

namespace griffin::nn::elementwise {
namespace {

constexpr std::int64_t kMostBlocks = 1 << 20;

template <int kCount, class Element>
__device__ cuda::Floats<kCount> load(const Element* from, bool repeats) {
  if (!repeats) return cuda::Pack<Element, kCount>::load(from).floats();
  const float value = float(*from);
  cuda::Floats<kCount> values;
#pragma unroll
  for (int i = 0; i < kCount; ++i) values[i] = value;
  return values;
}

template <class Element, int kCount>
__global__ void __launch_bounds__(kBlockThreads)
    broadcast_add_kernel(const __grid_constant__ BroadcastAdd job, std::int64_t items) {
  const Offsets steps = job.loops.axes[0].strides;
  cuda::pdl_sync();
#pragma unroll 1
  for (std::int64_t item = std::int64_t{blockIdx.x} * kBlockThreads + threadIdx.x; item < items;
       item += std::int64_t{gridDim.x} * kBlockThreads) {
    const Offsets at = job.loops.at(item * kCount);
    auto sum = load<kCount>(static_cast<const Element*>(job.x) + at.x, steps.x == 0);
    const auto y = load<kCount>(static_cast<const Element*>(job.y) + at.y, steps.y == 0);
#pragma unroll
    for (int i = 0; i < kCount; ++i) sum[i] += y[i];
    cuda::Pack<Element, kCount>::rounded(sum).store(static_cast<Element*>(job.out) + at.out);
  }
}

}  // namespace

void run_on_gpu(std::string_view operation, const BroadcastAdd& job, StreamView stream) {
  const bool in_packs = moves_in_packs(job);
  const std::int64_t items =
      job.loops.count() / (in_packs ? kVectorBytes / element_size(job.dtype) : 1);
  const auto kernel =
      core::dispatch(operation, core::kFloatTypes, job.dtype, [&]<DType kType>(core::Tag<kType>) {
        using Element = core::cuda::Element<kType>;
        return in_packs ? broadcast_add_kernel<Element, cuda::kFullPack<Element>>
                        : broadcast_add_kernel<Element, 1>;
      });
  cuda::launch_with_pdl({.operation = operation,
                         .kernel = "broadcast_add",
                         .grid = dim3(std::min(core::ceil_div(items, kBlockThreads), kMostBlocks)),
                         .block = kBlockThreads,
                         .stream = stream},
                        kernel, job, items);
}

}  // namespace griffin::nn::elementwise
