#include "core/gpu.h"

#include <map>
#include <mutex>

#include "core/cuda/runtime.h"
#include "core/fail.h"

namespace griffin::core::gpu {
namespace {

using cuda::DeviceScope;
using cuda::native;

/// The pool keeps up to this fraction of the card between calls, and returns the rest.
constexpr int kPoolKeepsOnePartIn = 16;

/// Griffin has its own pool, so that it changes no setting of the application's.
cudaMemPool_t create_pool(std::string_view operation, Device device) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device.index()};
  std::uint64_t keep = require_gpu(operation, device).memory / kPoolKeepsOnePartIn;

  // The first call may come during a graph capture, which forbids this unless relaxed.
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  GRIFFIN_CUDA_CHECK(operation, cudaThreadExchangeStreamCaptureMode(&mode));
  cudaMemPool_t pool = nullptr;
  cudaError_t result = cudaMemPoolCreate(&pool, &properties);
  if (result == cudaSuccess) {
    result = cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep);
  }
  GRIFFIN_CUDA_CHECK(operation, cudaThreadExchangeStreamCaptureMode(&mode));
  cuda::check(operation, "creating a memory pool", result);
  return pool;
}

cudaMemPool_t pool_of(std::string_view operation, Device device) {
  static std::mutex mutex;
  static std::map<int, cudaMemPool_t> pools;
  const std::lock_guard lock(mutex);
  cudaMemPool_t& pool = pools[device.index()];
  if (pool == nullptr) pool = create_pool(operation, device);
  return pool;
}

void check_allocation(std::string_view operation, Device device, std::int64_t bytes,
                      cudaError_t result) {
  if (result == cudaSuccess) return;
  cuda::check(operation, fmt::format("allocating {} bytes on {}", bytes, to_string(device)),
              result);
}

/// DeviceScope for destructors: it warns instead of throwing.
template <class Release>
void release_on(Device device, std::string_view action, Release release) noexcept {
  int previous = device.index();
  cuda::warn_on_failure("cudaGetDevice", cudaGetDevice(&previous));
  const bool switches = previous != device.index();
  if (switches) cuda::warn_on_failure("cudaSetDevice", cudaSetDevice(device.index()));
  cuda::warn_on_failure(action, release());
  if (switches) cuda::warn_on_failure("cudaSetDevice", cudaSetDevice(previous));
}

}  // namespace

void bind_thread(std::string_view operation, Device device) {
  require_gpu(operation, device);
  GRIFFIN_CUDA_CHECK(operation, cudaSetDevice(device.index()));
}

std::int64_t free_memory(std::string_view operation, Device device) {
  const DeviceScope scope(operation, device);
  std::size_t free = 0;
  std::size_t total = 0;
  GRIFFIN_CUDA_CHECK(operation, cudaMemGetInfo(&free, &total));
  return static_cast<std::int64_t>(free);
}

void* allocate(std::string_view operation, Device device, std::int64_t bytes) {
  const DeviceScope scope(operation, device);
  void* data = nullptr;
  check_allocation(operation, device, bytes, cudaMalloc(&data, bytes));
  return data;
}

void release(Device device, void* data) noexcept {
  release_on(device, "cudaFree", [data] { return cudaFree(data); });
}

void* allocate_pinned(std::string_view operation, std::int64_t bytes) {
  if (gpu_inventory().usable.empty()) {
    fail(operation, "no GPU is available: {}", gpu_inventory().shortfall);
  }
  void* data = nullptr;
  check_allocation(operation, Device::cpu(), bytes,
                   cudaHostAlloc(&data, bytes, cudaHostAllocPortable));
  return data;
}

void release_pinned(void* data) noexcept {
  cuda::warn_on_failure("cudaFreeHost", cudaFreeHost(data));
}

void* borrow(std::string_view operation, Device device, std::int64_t bytes, StreamView stream) {
  const DeviceScope scope(operation, device);
  void* data = nullptr;
  check_allocation(
      operation, device, bytes,
      cudaMallocFromPoolAsync(&data, bytes, pool_of(operation, device), native(stream)));
  return data;
}

void give_back(Device device, void* data, StreamView stream) noexcept {
  release_on(device, "cudaFreeAsync", [=] { return cudaFreeAsync(data, native(stream)); });
}

void copy(std::string_view operation, Device device, const void* source, void* destination,
          std::int64_t bytes, StreamView stream) {
  const DeviceScope scope(operation, device);
  GRIFFIN_CUDA_CHECK(
      operation, cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDefault, native(stream)));
}

void* create_stream(std::string_view operation, Device device) {
  const DeviceScope scope(operation, device);
  cudaStream_t stream = nullptr;
  GRIFFIN_CUDA_CHECK(operation, cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

void destroy_stream(void* stream) noexcept {
  cuda::warn_on_failure("cudaStreamDestroy", cudaStreamDestroy(native(stream)));
}

void synchronize(std::string_view operation, Device device, StreamView stream) {
  const DeviceScope scope(operation, device);
  GRIFFIN_CUDA_CHECK(operation, cudaStreamSynchronize(native(stream)));
}

bool is_capturing(std::string_view operation, Device device, StreamView stream) {
  const DeviceScope scope(operation, device);
  cudaStreamCaptureStatus status{};
  GRIFFIN_CUDA_CHECK(operation, cudaStreamIsCapturing(native(stream), &status));
  return status != cudaStreamCaptureStatusNone;
}

}  // namespace griffin::core::gpu
