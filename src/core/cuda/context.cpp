// Switching GPUs. cudaSetDevice would do, but it opens the GPU that it is given, and to restore a
// thread that has never chosen one means cudaSetDevice(0): hundreds of megabytes on a card that may
// be somebody else's. So scopes push and pop primary contexts, which the runtime API follows.
#include <cuda.h>

#include <atomic>
#include <vector>

#include "core/cuda/driver.h"
#include "core/cuda/runtime.h"
#include "core/fail.h"
#include "core/gpu.h"

namespace griffin::core::cuda {
namespace {

class Contexts {
 public:
  /// There must be a usable GPU. It is never destroyed, since static objects may outlive it.
  static Contexts& get() {
    static auto* const contexts = new Contexts;
    return *contexts;
  }

  /// Opens the GPU on first use, for the rest of the process.
  CUcontext primary(std::string_view operation, int index) {
    std::atomic<CUcontext>& slot = primaries_[index];
    CUcontext context = slot;
    if (context != nullptr) return context;
    check(operation, "cuDevicePrimaryCtxRetain", as_runtime(retain_(&context, handle(index))));
    return slot = context;
  }

  [[nodiscard]] bool is_open(int index) const {
    unsigned flags = 0;
    int active = 0;
    return get_state_(handle(index), &flags, &active) == CUDA_SUCCESS && active != 0;
  }

  [[nodiscard]] CUcontext current() const {
    CUcontext context = nullptr;
    return get_current_(&context) == CUDA_SUCCESS ? context : nullptr;
  }

  cudaError_t push(CUcontext context) const { return as_runtime(push_(context)); }

  [[nodiscard]] cudaError_t pop() const {
    CUcontext context = nullptr;
    return as_runtime(pop_(&context));
  }

 private:
  static constexpr std::string_view kOperation = "device";

  /// The two APIs number their errors alike.
  static cudaError_t as_runtime(CUresult result) { return static_cast<cudaError_t>(result); }

  [[nodiscard]] CUdevice handle(int index) const {
    CUdevice device = 0;
    check(kOperation, "cuDeviceGet", as_runtime(get_device_(&device, index)));
    return device;
  }

  decltype(&cuDeviceGet) get_device_ = GRIFFIN_DRIVER_FUNCTION(kOperation, cuDeviceGet);
  decltype(&cuDevicePrimaryCtxRetain) retain_ =
      GRIFFIN_DRIVER_FUNCTION(kOperation, cuDevicePrimaryCtxRetain);
  decltype(&cuDevicePrimaryCtxGetState) get_state_ =
      GRIFFIN_DRIVER_FUNCTION(kOperation, cuDevicePrimaryCtxGetState);
  decltype(&cuCtxGetCurrent) get_current_ = GRIFFIN_DRIVER_FUNCTION(kOperation, cuCtxGetCurrent);
  decltype(&cuCtxPushCurrent) push_ = GRIFFIN_DRIVER_FUNCTION(kOperation, cuCtxPushCurrent);
  decltype(&cuCtxPopCurrent) pop_ = GRIFFIN_DRIVER_FUNCTION(kOperation, cuCtxPopCurrent);
  std::vector<std::atomic<CUcontext>> primaries_{
      static_cast<std::size_t>(gpu_inventory().usable.back().device.index()) + 1};
};

}  // namespace

void* driver_symbol(std::string_view operation, const char* name) {
  constexpr int kApiVersion = 12000;
  void* function = nullptr;
  GRIFFIN_CUDA_CHECK(
      operation, cudaGetDriverEntryPointByVersion(name, &function, kApiVersion, cudaEnableDefault));
  if (function == nullptr) {
    fail(ErrorCode::device_unavailable, operation, "the NVIDIA driver has no {}", name);
  }
  return function;
}

DeviceScope::DeviceScope(std::string_view operation, Device device) {
  require_gpu(operation, device);
  Contexts& contexts = Contexts::get();
  CUcontext wanted = contexts.primary(operation, device.index());
  if (contexts.current() == wanted) return;
  check(operation, "cuCtxPushCurrent", contexts.push(wanted));
  pushed_ = true;
}

DeviceScope::~DeviceScope() {
  if (pushed_) warn_on_failure("cuCtxPopCurrent", Contexts::get().pop());
}

Device any_open_gpu(std::string_view operation) {
  const GpuInventory& inventory = gpu_inventory();
  if (inventory.usable.empty()) {
    fail(ErrorCode::device_unavailable, operation, "no GPU is available: {}", inventory.shortfall);
  }
  for (const GpuInfo& gpu : inventory.usable) {
    if (Contexts::get().is_open(gpu.device.index())) return gpu.device;
  }
  return inventory.usable.front().device;
}

}  // namespace griffin::core::cuda
