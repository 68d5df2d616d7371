/// A float64 forward pass that shares no code with the library.
#pragma once

#include <string>
#include <vector>

#include "tiny_model.h"

namespace griffin::test {

/// Runs a tiny model a token at a time. A copy goes on from the same tokens.
class ReferenceModel {
 public:
  using Vector = std::vector<double>;

  explicit ReferenceModel(const TinyModel& model) : model_(model) {}

  /// The logits of the token that follows this one.
  Vector next(models::Token token);

 private:
  [[nodiscard]] Vector row(const std::string& table, std::size_t index) const;
  Vector attend(int layer, const Vector& q, const Vector& k, const Vector& v);
  Vector next_gpt2(models::Token token, std::size_t position);
  Vector next_llama(models::Token token, std::size_t position);

  const TinyModel& model_;
  std::vector<std::vector<Vector>> keys_{TinyModel::kLayers};
  std::vector<std::vector<Vector>> values_{TinyModel::kLayers};
};

}  // namespace griffin::test
