#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include "core/cuda/runtime.h"
#include "core/gpu.h"

namespace griffin::core {
namespace {

/// The oldest GPUs that can run the embedded PTX.
constexpr int kLeastComputeCapability = 80;

std::string explain_no_devices(cudaError_t result) {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return "no NVIDIA driver is installed";
  }
  if (result == cudaErrorInsufficientDriver) {
    return fmt::format("the driver supports CUDA {}, but this build needs CUDA {}", driver / 1000,
                       CUDART_VERSION / 1000);
  }
  return cudaGetErrorString(result == cudaSuccess ? cudaErrorNoDevice : result);
}

GpuInfo describe(int index) {
  cudaDeviceProp properties{};
  GRIFFIN_CUDA_CHECK("devices", cudaGetDeviceProperties(&properties, index));
  return {{.device = Device::cuda(index),
           .name = properties.name,
           .processors = properties.multiProcessorCount,
           .memory = static_cast<std::int64_t>(properties.totalGlobalMem),
           .compute_capability = properties.major * 10 + properties.minor},
          static_cast<std::int64_t>(properties.sharedMemPerBlockOptin),
          properties.l2CacheSize};
}

GpuInventory take_inventory() {
  GpuInventory inventory;
  int count = 0;
  if (const cudaError_t result = cudaGetDeviceCount(&count); result != cudaSuccess || count == 0) {
    inventory.shortfall = explain_no_devices(result);
    return inventory;
  }
  for (int index = 0; index < count; ++index) {
    GpuInfo gpu = describe(index);
    if (gpu.compute_capability >= kLeastComputeCapability) {
      inventory.usable.push_back(std::move(gpu));
    } else {
      inventory.shortfall = fmt::format("cuda:{} ({}) is sm_{}, older than sm_{}", index, gpu.name,
                                        gpu.compute_capability, kLeastComputeCapability);
    }
  }
  return inventory;
}

}  // namespace

const GpuInventory& gpu_inventory() {
  // Never destroyed, since the destructors of static objects free memory on these GPUs.
  static const GpuInventory& inventory = *new GpuInventory(take_inventory());
  return inventory;
}

}  // namespace griffin::core
