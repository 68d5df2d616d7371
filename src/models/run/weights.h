#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <set>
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
  /// One that gives the heads of q, then of k, then of v. There are several if those are
  /// quantised in different ways.
  std::vector<LinearWeights> qkv;
  NormWeights q_norm;
  NormWeights k_norm;
  LinearWeights attention_output;
  NormWeights attention_output_norm;
  NormWeights mlp_norm;
  /// GeGLU's is the first half of `up`, unless the two are quantised in different ways.
  LinearWeights gate{};
  LinearWeights up{};
  LinearWeights down{};
  NormWeights mlp_output_norm;
};

/// A model's architecture and parameters. After `load` they never change.
class Weights {
 public:
  /// Finds every tensor and checks its shape, so that a fault shows before any is loaded.
  Weights(Architecture described, Checkpoint checkpoint,
          const std::optional<nn::QuantizeOptions>& quantize);
  Weights(const Weights&) = delete;
  Weights& operator=(const Weights&) = delete;

  /// That of the matrices of floats, or float32 if they differ.
  [[nodiscard]] DType own_dtype(Device device) const;
  [[nodiscard]] std::vector<nn::Scheme> schemes() const;
  [[nodiscard]] std::int64_t bytes(Types types, Device device) const;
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

 private:
  class Finder;

  std::set<DType> matrix_dtypes_;
  bool expands_codes_ = false;  ///< Whether a quantised matrix is loaded as floats.
  std::deque<Parameter> parameters_;
  std::vector<Buffer> rope_frequencies_;
};

/// A GPU's fast kernels need rows of logits that are a multiple of 16 bytes long.
std::int64_t padded_vocabulary(const Architecture& model);

}  // namespace griffin::models
