// The ceiling for kernels bound by memory: a copy, in which a thread loads all its 16-byte vectors
// before it stores any.
#include "bench/nn/cuda/copy_kernels.h"
#include "core/cuda/launch.h"

namespace griffin::bench {
namespace {

constexpr std::string_view kOperation = "bench";

__global__ void noise_kernel(std::uint64_t* words) {
  const std::uint64_t index = std::uint64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const std::uint64_t bits = (index + 1) * 0x9e3779b97f4a7c15;
  words[index] = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
}

template <int kThreads, int kVectors>
__global__ void __launch_bounds__(kThreads) copy_kernel(const uint4* source, uint4* destination) {
  const std::int64_t first = std::int64_t{blockIdx.x} * kThreads * kVectors + threadIdx.x;
  uint4 held[kVectors];
#pragma unroll
  for (int i = 0; i < kVectors; ++i) held[i] = source[first + i * kThreads];
#pragma unroll
  for (int i = 0; i < kVectors; ++i) destination[first + i * kThreads] = held[i];
}

template <int kThreads, int kVectors>
Work make_copy(const Buffer& source, Buffer& destination) {
  return [&source, &destination](StreamView stream) {
    const core::cuda::DeviceScope scope(kOperation, source.device());
    core::cuda::launch({.operation = kOperation,
                        .kernel = "copy",
                        .grid = dim3(source.size() / (kThreads * kVectors * sizeof(uint4))),
                        .block = kThreads,
                        .stream = stream},
                       copy_kernel<kThreads, kVectors>, static_cast<const uint4*>(source.data()),
                       static_cast<uint4*>(destination.data()));
  };
}

}  // namespace

void fill_with_noise(Buffer& buffer) {
  constexpr int kThreads = 256;
  const core::cuda::DeviceScope scope(kOperation, buffer.device());
  core::cuda::launch({.operation = kOperation,
                      .kernel = "noise",
                      .grid = dim3(buffer.size() / (kThreads * sizeof(std::uint64_t))),
                      .block = kThreads},
                     noise_kernel, static_cast<std::uint64_t*>(buffer.data()));
}

std::vector<Work> gpu_copies(const Buffer& source, Buffer& destination) {
  return {make_copy<256, 1>(source, destination), make_copy<512, 1>(source, destination),
          make_copy<128, 2>(source, destination), make_copy<256, 4>(source, destination)};
}

}  // namespace griffin::bench
