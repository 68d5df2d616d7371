/// The types of a GGUF file's tensors, and the blocks in which the quantised ones are stored.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "models/io/stored_weight.h"

namespace griffin::models {

struct GgmlType {
  std::uint32_t number = 0;
  std::string_view name{};       ///< Empty if the number is unknown.
  std::int64_t block_size = 0;   ///< In values.
  std::int64_t block_bytes = 0;  ///< Zero unless Griffin reads the type.
  std::optional<DType> dtype{};
};

GgmlType ggml_type(std::uint32_t number);

/// As in "F32, F16, Q4_0".
std::string readable_ggml_types();

/// `tensor` is a matrix from `open_gguf` that has no `dtype`.
StoredWeight ggml_blocks(std::string name, const StoredTensor& tensor);

}  // namespace griffin::models
