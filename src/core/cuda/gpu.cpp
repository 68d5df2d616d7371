#include "core/gpu.h"

#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "core/cuda/runtime.h"
#include "core/fail.h"
#include "core/interrupt.h"
#include "core/log.h"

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
  cudaMemPool_t pool = nullptr;
  outside_capture(operation, device, [&] {
    GRIFFIN_CUDA_CHECK(operation, cudaMemPoolCreate(&pool, &properties));
    GRIFFIN_CUDA_CHECK(operation,
                       cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
  });
  return pool;
}

/// Null for a GPU without memory pools, as some virtual GPUs are.
cudaMemPool_t pool_of(std::string_view operation, Device device) {
  static std::mutex mutex;
  static auto& pools = *new std::map<int, cudaMemPool_t>;  // Static objects may free at exit.
  const std::lock_guard lock(mutex);
  if (const auto found = pools.find(device.index()); found != pools.end()) return found->second;
  int supported = 0;
  GRIFFIN_CUDA_CHECK(operation, cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported,
                                                       device.index()));
  return pools[device.index()] = supported != 0 ? create_pool(operation, device) : nullptr;
}

void check_allocation(std::string_view operation, Device device, std::int64_t bytes,
                      cudaError_t result) {
  if (result == cudaSuccess) return;
  cuda::check(operation, fmt::format("allocating {} bytes on {}", bytes, to_string(device)),
              result);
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
  cuda::destroy_on(device, "cudaFree", cudaFree, data);
}

void* allocate_pinned(std::string_view operation, std::int64_t bytes) {
  const DeviceScope scope(operation, cuda::any_open_gpu(operation));
  void* data = nullptr;
  check_allocation(operation, Device::cpu(), bytes,
                   cudaHostAlloc(&data, bytes, cudaHostAllocPortable));
  return data;
}

void release_pinned(void* data) noexcept {
  cuda::destroy_on(Device::cpu(), "cudaFreeHost", cudaFreeHost, data);
}

void* allocate_async(std::string_view operation, Device device, std::int64_t bytes,
                     StreamView stream) {
  const DeviceScope scope(operation, device);
  cudaMemPool_t pool = pool_of(operation, device);
  if (pool == nullptr) {
    if (is_capturing(operation, device, stream)) {
      fail(ErrorCode::unsupported, operation,
           "{} has no memory pools, so a call that is captured in a graph needs a workspace",
           to_string(device));
    }
    return allocate(operation, device, bytes);
  }
  void* data = nullptr;
  check_allocation(operation, device, bytes,
                   cudaMallocFromPoolAsync(&data, bytes, pool, native(stream)));
  return data;
}

void release_async(Device device, void* data, StreamView stream) noexcept {
  constexpr std::string_view kOperation = "freeing scratch";
  try {
    const DeviceScope scope(kOperation, device);
    if (pool_of(kOperation, device) != nullptr) {
      return cuda::warn_on_failure("cudaFreeAsync", cudaFreeAsync(data, native(stream)));
    }
    cuda::warn_on_failure("cudaStreamSynchronize", cudaStreamSynchronize(native(stream)));
    release(device, data);
  } catch (const Error& error) {
    warn(error.what());
  }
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
  cuda::destroy_on(Device::cpu(), "cudaStreamDestroy", cudaStreamDestroy, native(stream));
}

void synchronize(std::string_view operation, Device device, StreamView stream) {
  const DeviceScope scope(operation, device);
  GRIFFIN_CUDA_CHECK(operation, cudaStreamSynchronize(native(stream)));
}

void synchronize_or_interrupt(std::string_view operation, Device device, StreamView stream) {
  // It spins, as cudaStreamSynchronize does by default. The poll runs outside the device's scope.
  const auto is_busy = [&] {
    const DeviceScope scope(operation, device);
    if (cudaStreamQuery(native(stream)) != cudaErrorNotReady) return false;
    static_cast<void>(cudaGetLastError());
    return true;
  };
  while (InterruptScope::current() != nullptr && is_busy()) {
    check_interrupt();
    std::this_thread::yield();
  }
  synchronize(operation, device, stream);
}

bool is_capturing(std::string_view operation, Device device, StreamView stream) {
  const DeviceScope scope(operation, device);
  cudaStreamCaptureStatus status{};
  GRIFFIN_CUDA_CHECK(operation, cudaStreamIsCapturing(native(stream), &status));
  return status != cudaStreamCaptureStatusNone;
}

void outside_capture(std::string_view operation, Device device, const std::function<void()>& work) {
  const DeviceScope scope(operation, device);
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  GRIFFIN_CUDA_CHECK(operation, cudaThreadExchangeStreamCaptureMode(&mode));
  const auto restore = [](cudaStreamCaptureMode* before) {
    cuda::warn_on_failure("cudaThreadExchangeStreamCaptureMode",
                          cudaThreadExchangeStreamCaptureMode(before));
  };
  const std::unique_ptr<cudaStreamCaptureMode, decltype(restore)> guard(&mode, restore);
  work();
}

}  // namespace griffin::core::gpu
