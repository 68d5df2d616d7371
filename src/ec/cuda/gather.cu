// Packs scattered rows on the GPU, a thread a byte, so that one copy fetches them all.
#include "core/cuda/launch.h"
#include "core/gpu.h"
#include "core/partition.h"
#include "core/scratch.h"
#include "ec/cuda/gather.h"

namespace griffin::ec::cuda {
namespace {

constexpr int kThreads = 256;

__global__ void __launch_bounds__(kThreads)
    gather_kernel(const std::byte* source, std::int64_t width, const std::int64_t* rows,
                  std::int64_t bytes, std::byte* packed) {
  const std::int64_t i = std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (i < bytes) packed[i] = source[rows[i / width] * width + i % width];
}

}  // namespace

void gather_rows(std::string_view operation, const ConstTensorView& source, std::int64_t width,
                 std::span<const std::int64_t> rows, void* destination, StreamView stream) {
  const Device device = source.device;
  const auto list_bytes = static_cast<std::int64_t>(rows.size_bytes());
  const std::int64_t bytes = std::ssize(rows) * width;
  const core::cuda::DeviceScope scope(operation, device);
  const core::Scratch memory(operation, list_bytes + bytes, device, {}, stream);
  std::byte* const packed = memory.data() + list_bytes;
  core::gpu::copy(operation, device, rows.data(), memory.data(), list_bytes, stream);
  core::cuda::launch({.operation = operation,
                      .kernel = "gather rows",
                      .grid = static_cast<unsigned>(core::ceil_div(bytes, kThreads)),
                      .block = kThreads,
                      .stream = stream},
                     gather_kernel, static_cast<const std::byte*>(source.data), width,
                     reinterpret_cast<const std::int64_t*>(memory.data()), bytes, packed);
  core::gpu::copy(operation, device, packed, destination, bytes, stream);
  core::gpu::synchronize(operation, device, stream);
}

}  // namespace griffin::ec::cuda
