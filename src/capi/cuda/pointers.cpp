#include "capi/cuda/pointers.h"

#include <cuda.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>

#include "core/cuda/driver.h"
#include "core/cuda/runtime.h"
#include "core/fail.h"

namespace griffin::capi::cuda {
namespace {

bool reads_pageable_memory(std::string_view operation, Device gpu) {
  int reads = 0;
  GRIFFIN_CUDA_CHECK(operation,
                     cudaDeviceGetAttribute(&reads, cudaDevAttrPageableMemoryAccess, gpu.index()));
  return reads != 0;
}

/// The kernel reads the byte, so a wrong address is no fault.
bool host_can_read(const void* data) {
  char byte = 0;
  const iovec to{&byte, 1};
  const iovec from{const_cast<void*>(data), 1};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
}

}  // namespace

void check_pointer(std::string_view operation, std::string_view name, const void* data,
                   Device device) {
  // Unlike the runtime's, the driver's query opens no GPU. For memory that CUDA does not know, it
  // gives a type of zero. It fails in a forked child, whose calls on the CPU must still run.
  static const auto query = GRIFFIN_DRIVER_FUNCTION(operation, cuPointerGetAttributes);
  unsigned type = 0;
  unsigned is_managed = 0;
  int owner = 0;
  std::array asked{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  std::array<void*, 3> answers{&type, &is_managed, &owner};
  const auto address = reinterpret_cast<CUdeviceptr>(data);
  if (query(asked.size(), asked.data(), answers.data(), address) != CUDA_SUCCESS) return;

  const bool is_on_gpu = type == CU_MEMORYTYPE_DEVICE && is_managed == 0;
  const Device home = is_on_gpu ? Device::cuda(owner) : Device::cpu();
  if (home == device) return;
  if (!is_on_gpu) {
    // CUDA knows neither pageable memory, nor what a graph allocates while it is being captured.
    const bool is_pageable = type == 0 && host_can_read(data);
    if (!is_pageable || reads_pageable_memory(operation, device)) return;
  }
  core::fail(operation, "{} says that it is on {}, but its memory is on {}", name,
             to_string(device), to_string(home));
}

}  // namespace griffin::capi::cuda
