#include "core/cuda/lasting_memory.h"

#include <cuda.h>

#include <optional>

#include "core/cuda/driver.h"

namespace griffin::core::cuda {
namespace {

std::optional<std::uint64_t> allocation_id(std::string_view operation, void* data) {
  static const auto get = GRIFFIN_DRIVER_FUNCTION(operation, cuPointerGetAttribute);
  std::uint64_t id = 0;
  const CUresult result =
      get(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, reinterpret_cast<CUdeviceptr>(data));
  return result == CUDA_SUCCESS ? std::optional(id) : std::nullopt;
}

}  // namespace

LastingMemory::LastingMemory(std::string_view operation, void* data)
    : data_(data), id_(allocation_id(operation, data).value_or(0)) {}

bool LastingMemory::exists(std::string_view operation) const {
  return data_ != nullptr && allocation_id(operation, data_) == id_;
}

}  // namespace griffin::core::cuda
