#pragma once

#include <string_view>

#include "griffin/device.h"

namespace griffin::capi::cuda {

/// Throws unless `device` can reach `data`. A tensor that names the wrong device would else crash
/// the process, or fault in a kernel and end all its CUDA work. There must be a usable GPU.
void check_pointer(std::string_view operation, std::string_view name, const void* data,
                   Device device);

}  // namespace griffin::capi::cuda
