#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "models/arch/architecture.h"
#include "models/io/checkpoint.h"
#include "models/run/parameter.h"

namespace griffin::models {

struct LinearWeights {
  const Parameter* weight = nullptr;
  const Parameter* bias = nullptr;  ///< May be null.
};

struct NormWeights {
  const Parameter* weight = nullptr;
  const Parameter* bias = nullptr;  ///< Null for RMSNorm.
};

struct LayerWeights {
  NormWeights attention_norm;
  LinearWeights qkv;  ///< Fused: it gives the heads of q, then of k, then of v.
  LinearWeights attention_output;
  NormWeights mlp_norm;
  LinearWeights gate;  ///< Only for SwiGLU.
  LinearWeights up;
  LinearWeights down;
};

/// A model's architecture and parameters. After `load` they never change.
class Weights {
 public:
  /// Finds every tensor and checks its shape, so that a fault shows before any is loaded.
  Weights(Architecture described, const Checkpoint& checkpoint);
  Weights(const Weights&) = delete;
  Weights& operator=(const Weights&) = delete;

  [[nodiscard]] std::int64_t elements() const;
  void load(DType dtype, const Stream& stream);

  [[nodiscard]] ConstTensorView rope_frequencies() const;

  const Architecture architecture;
  const Parameter* token_embedding = nullptr;     ///< It is `lm_head`, if they are tied.
  const Parameter* position_embedding = nullptr;  ///< May be null.
  std::vector<LayerWeights> layers;
  NormWeights final_norm;
  const Parameter* lm_head = nullptr;  ///< It has `padded_vocabulary` rows.
  DType stored_dtype = DType::float32;

 private:
  class Finder;

  std::deque<Parameter> parameters_;
  Buffer rope_frequencies_;
};

/// A GPU's fast kernels need rows of logits that are a multiple of 16 bytes long.
std::int64_t padded_vocabulary(const Architecture& model);

}  // namespace griffin::models
