#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "models/io/quantization_config.h"
#include "models/io/stored_weight.h"

namespace griffin::models {

/// A model's tensors by name. It records which are asked for. A module's name lacks ".weight".
class Checkpoint {
 public:
  /// model.safetensors, or else the shards that its index lists.
  Checkpoint(const std::filesystem::path& folder, std::optional<QuantizationConfig> quantization);

  /// The tensors of a GGUF file.
  Checkpoint(std::string file, StoredTensors tensors)
      : source_(std::move(file)), tensors_(std::move(tensors)), is_gguf_(true) {}

  [[nodiscard]] bool is_gguf() const { return is_gguf_; }
  [[nodiscard]] bool has(const std::string& name) const { return tensors_.contains(name); }
  [[nodiscard]] bool has_module(const std::string& module) const;

  /// Throws unless it is there.
  [[nodiscard]] const StoredTensor& find(const std::string& name) const;

  /// Throws unless it also has that shape and `type`: I32, I8, F8_E4M3, or if empty, one of floats.
  const StoredTensor& get(const std::string& name, const std::vector<std::int64_t>& shape,
                          std::string_view type = {});

  StoredWeight floats(const std::string& name, const std::vector<std::int64_t>& shape);

  /// A module's weight, which may be quantised. If it is not, and is `transposed`, it is [in, out].
  StoredWeight matrix(const std::string& module, std::int64_t out, std::int64_t in,
                      bool transposed = false);

  /// Of two modules that `matrix` has accepted.
  [[nodiscard]] bool have_same_weight(const std::string& first, const std::string& second) const;

  /// Weights that are left over mean that the config describes another model than was saved. For
  /// safetensors that is a warning, as in transformers, and for GGUF an error, as in llama.cpp.
  void check_unused() const;

 private:
  void check_shape(const std::string& name, const std::vector<std::int64_t>& shape) const;

  std::string source_;
  StoredTensors tensors_;
  bool is_gguf_ = false;
  std::optional<QuantizationConfig> quantization_;
  std::set<std::string> used_;
};

}  // namespace griffin::models
