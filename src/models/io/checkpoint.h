#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "models/io/safetensors.h"

namespace griffin::models {

/// The tensors of a folder: model.safetensors, or else the shards that its index lists.
class Checkpoint {
 public:
  explicit Checkpoint(const std::filesystem::path& folder);

  [[nodiscard]] bool has(const std::string& name) const { return tensors_.contains(name); }

  /// Throws unless it is there, in that shape and a floating-point type.
  [[nodiscard]] const StoredTensor& get(const std::string& name,
                                        const std::vector<std::int64_t>& shape) const;

  /// Weights that are left over mean that config.json describes another model than was saved.
  void warn_of_unused(const std::set<std::string>& used) const;

 private:
  std::string source_;
  StoredTensors tensors_;
};

}  // namespace griffin::models
