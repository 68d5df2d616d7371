/// The safetensors format: a header's length in 8 bytes, that much JSON, and the tensors' bytes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/partition.h"
#include "griffin/tensor.h"
#include "models/io/file.h"

namespace griffin::models {

/// Its bytes lie within the file. If Griffin reads its type, they are as many as its shape needs.
struct StoredTensor {
  std::shared_ptr<const File> file;
  std::string type_name;       ///< As in "BF16".
  std::optional<DType> dtype;  ///< Empty unless it is a floating-point type that Griffin has.
  std::vector<std::int64_t> shape;
  std::int64_t offset = 0;  ///< From the start of the file.
  std::int64_t bytes = 0;

  /// Some of it, along the first dimension.
  [[nodiscard]] StoredTensor slice(core::Range rows) const;

  [[nodiscard]] std::vector<std::uint8_t> read_bytes() const;

  /// Writes all the elements, converted to the floating-point type `as`, to host memory.
  void read(DType as, void* destination) const;
};

using StoredTensors = std::map<std::string, StoredTensor, std::less<>>;

/// Reads and checks the header alone.
StoredTensors open_safetensors(const std::filesystem::path& path);

bool have_same_values(const StoredTensor& first, const StoredTensor& second);

}  // namespace griffin::models
