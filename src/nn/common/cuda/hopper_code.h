/// Whether the kernels that need sm_90a can run on the current device.
#pragma once

#include <string_view>

#include "core/settings.h"

namespace griffin::nn::hopper {

/// Whether the driver chose the sm_90a code. Any other GPU runs code built for sm_80, which lacks
/// Hopper's kernels, and so does Hopper itself under CUDA_FORCE_PTX_JIT=1.
bool is_loaded(std::string_view operation);

/// That, unless GRIFFIN_PORTABLE=1 turns it off.
inline bool is_enabled(std::string_view operation) {
  return !core::settings().portable && is_loaded(operation);
}

}  // namespace griffin::nn::hopper
