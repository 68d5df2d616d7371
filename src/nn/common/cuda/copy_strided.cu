// Stages an operand that the other kernels cannot read in place: a grid-stride loop, in which a
// thread works out both addresses of one element from its index.
#include <algorithm>

#include "core/cuda/dtype.cuh"
#include "core/cuda/launch.h"
#include "core/partition.h"
#include "nn/common/copy_strided.h"
#include "nn/common/element_bits.h"

namespace griffin::nn::cuda {
namespace {

constexpr int kThreads = 256;
constexpr std::int64_t kMostBlocks = 1 << 20;

struct Axis {
  std::int64_t extent;
  std::int64_t source_stride;
  std::int64_t destination_stride;
};

struct Walk {
  Axis axes[Dims::kMaxRank];  ///< Innermost first.
  int rank;
  std::int64_t count;
};

template <class From, class To>
__global__ void __launch_bounds__(kThreads)
    copy_strided_kernel(const From* source, To* destination, const __grid_constant__ Walk walk) {
  for (std::int64_t index = std::int64_t{blockIdx.x} * kThreads + threadIdx.x; index < walk.count;
       index += std::int64_t{gridDim.x} * kThreads) {
    std::int64_t rest = index;
    std::int64_t from = 0;
    std::int64_t to = 0;
#pragma unroll 1
    for (int i = 0; i < walk.rank; ++i) {
      const Axis& axis = walk.axes[i];
      const std::int64_t position = rest % axis.extent;
      rest /= axis.extent;
      from += position * axis.source_stride;
      to += position * axis.destination_stride;
    }
    destination[to] = To(source[from]);
  }
  // Under PDL, the next GEMV reads a packed weight as soon as these threads end, with no wait.
  __threadfence();
}

template <class From, class To>
void launch_copy(std::string_view operation, const ConstTensorView& source,
                 const TensorView& destination, StreamView stream) {
  Walk walk{.axes = {}, .rank = source.shape.rank(), .count = source.numel()};
  for (int i = 0; i < walk.rank; ++i) {
    walk.axes[i] = {source.shape[-1 - i], source.strides[-1 - i], destination.strides[-1 - i]};
  }
  const dim3 grid(std::min(core::ceil_div(walk.count, kThreads), kMostBlocks));
  core::cuda::launch({.operation = operation,
                      .kernel = "copy_strided",
                      .grid = grid,
                      .block = kThreads,
                      .stream = stream},
                     copy_strided_kernel<From, To>, static_cast<const From*>(source.data),
                     static_cast<To*>(destination.data), walk);
}

}  // namespace

void copy_strided(std::string_view operation, const ConstTensorView& source,
                  const TensorView& destination, StreamView stream) {
  const core::cuda::DeviceScope scope(operation, source.device);
  if (source.dtype != destination.dtype) {
    return core::dispatch(
        operation, core::kHalfTypes, source.dtype, [&]<DType kType>(core::Tag<kType>) {
          launch_copy<core::cuda::Element<kType>, float>(operation, source, destination, stream);
        });
  }
  core::dispatch(operation, core::kFloatTypes, source.dtype, [&]<DType kType>(core::Tag<kType>) {
    launch_copy<ElementBits<kType>, ElementBits<kType>>(operation, source, destination, stream);
  });
}

}  // namespace griffin::nn::cuda
