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
  const Parameter* weight = nullptr;  ///< Null if the model lacks this norm.
  const Parameter* bias = nullptr;    ///< Null for RMSNorm.
  float eps = 0;
};

struct LayerWeights {
  NormWeights attention_norm;
  /// One that gives the heads of q, then of k, then of v. With norms on q and k there are three,
  /// since a norm needs evenly spaced heads.
  std::vector<LinearWeights> qkv;
  NormWeights q_norm;
  NormWeights k_norm;
  LinearWeights attention_output;
  NormWeights attention_output_norm;
  NormWeights mlp_norm;
  LinearWeights gate{};  ///< Only for SwiGLU. GeGLU's is the first half of `up`.
  LinearWeights up{};
  LinearWeights down{};
  NormWeights mlp_output_norm;
};

/// A model's architecture and parameters. After `load` they never change.
class Weights {
 public:
  /// Finds every tensor and checks its shape, so that a fault shows before any is loaded.
  Weights(Architecture described, const Checkpoint& checkpoint);
  Weights(const Weights&) = delete;
  Weights& operator=(const Weights&) = delete;

  [[nodiscard]] std::int64_t bytes(Types types) const;
  void load(Types types, const Stream& stream);

  [[nodiscard]] ConstTensorView rope_frequencies(int rope) const;

  const Architecture architecture;
  const Parameter* token_embedding = nullptr;     ///< It is `lm_head`, if they are tied.
  const Parameter* position_embedding = nullptr;  ///< May be null.
  const Parameter* type_embedding = nullptr;      ///< Only an encoder has one.
  std::vector<LayerWeights> layers;
  NormWeights outer_norm;
  const Parameter* lm_head = nullptr;  ///< A decoder's, with `padded_vocabulary` rows.
  LinearWeights pooler;                ///< A cross-encoder's, as is the next.
  LinearWeights classifier;
  DType stored_dtype = DType::float32;  ///< Of the matrices, or float32 if they differ.

 private:
  class Finder;

  std::deque<Parameter> parameters_;
  std::vector<Buffer> rope_frequencies_;
};

/// A GPU's fast kernels need rows of logits that are a multiple of 16 bytes long.
std::int64_t padded_vocabulary(const Architecture& model);

}  // namespace griffin::models
