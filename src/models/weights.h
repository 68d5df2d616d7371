#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "models/checkpoint.h"
#include "models/config.h"
#include "models/parameter.h"

namespace griffin::models {

/// Of a product or a norm.
struct Affine {
  const Parameter* weight = nullptr;
  const Parameter* bias = nullptr;  ///< May be null.
};

struct Block {
  Affine attention_norm;
  Affine qkv;  ///< One product gives the heads of q, then of k, then of v.
  Affine attention_output;
  Affine mlp_norm;
  Affine gate;  ///< GPT-2 has none.
  Affine up;
  Affine down;
};

/// A model's parameters, by the part that they play.
class Weights {
 public:
  /// Finds every tensor and checks its shape, so that a fault shows before any is loaded.
  Weights(const Config& config, const Checkpoint& checkpoint);
  Weights(const Weights&) = delete;
  Weights& operator=(const Weights&) = delete;

  [[nodiscard]] std::int64_t elements() const;
  void load(DType dtype, const Stream& stream);

  const Parameter* token_table = nullptr;     ///< It is `head`, if they are tied.
  const Parameter* position_table = nullptr;  ///< Only GPT-2 has one.
  std::vector<Block> blocks;
  Affine final_norm;
  const Parameter* head = nullptr;  ///< It has `padded_vocabulary` rows.
  DType stored_dtype = DType::float32;

 private:
  class Finder;

  std::deque<Parameter> parameters_;
};

/// A GPU's fast kernels need rows of logits that are a multiple of 16 bytes long.
std::int64_t padded_vocabulary(const Config& config);

}  // namespace griffin::models
