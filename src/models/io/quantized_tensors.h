/// Linear layers that AWQ, GPTQ and compressed-tensors store as several safetensors each.
#pragma once

#include <cstdint>
#include <string>

#include "models/io/checkpoint.h"

namespace griffin::models {

bool is_quantized_module(const Checkpoint& checkpoint, const std::string& module);

/// Checks its tensors. It reads only the zero points and the order of the columns.
StoredWeight find_quantized_module(Checkpoint& checkpoint, const QuantizationConfig& config,
                                   const std::string& module, std::int64_t out, std::int64_t in);

}  // namespace griffin::models
