/// The driver API, reached through the runtime, so that nothing links to libcuda.
#pragma once

#include <string_view>

namespace griffin::core::cuda {

/// The driver's function of that name, as CUDA 12.0 declares it. Throws if there is none.
void* driver_symbol(std::string_view operation, const char* name);

}  // namespace griffin::core::cuda

/// The same, with the type that <cuda.h> gives the name.
#define GRIFFIN_DRIVER_FUNCTION(operation, name) \
  reinterpret_cast<decltype(&(name))>(::griffin::core::cuda::driver_symbol(operation, #name))
