/// The `quantization_config` of a config.json.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/json.h"

namespace griffin::models {

struct QuantizationConfig {
  enum class Method : std::uint8_t { awq, gptq, gptq_v2, compressed_tensors };

  /// A way in which a layer may be quantised.
  struct Recipe {
    std::int64_t bits = 8;
    bool is_float = false;
    bool has_zero_points = false;
    // The block of weights that shares a scale. Zero is all the rows, or all the columns.
    std::int64_t rows = 1;
    std::int64_t columns = 0;
  };

  Method method = Method::compressed_tensors;
  /// The widest codes first. A layer's tensors show which one it has, if any.
  std::vector<Recipe> recipes;
};

/// Empty if the model is not quantised. Throws, naming it, at a scheme that is not implemented.
std::optional<QuantizationConfig> read_quantization_config(const core::Json& config);

}  // namespace griffin::models
