// To add a family, describe it in a header of its own and give it a row in kFamilies.
#include "models/arch/families.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "models/arch/bert.h"
#include "models/arch/gemma3.h"
#include "models/arch/gpt2.h"
#include "models/arch/llama.h"
#include "models/arch/mistral.h"
#include "models/arch/phi3.h"
#include "models/arch/qwen.h"
#include "models/arch/smollm3.h"
#include "models/io/configs.h"

namespace griffin::models {
namespace {

struct Family {
  std::string_view model_type;
  Architecture (*describe)(const Json& config);
};

constexpr std::array kFamilies{
    Family{"bert", describe_bert},
    Family{"gemma3_text", describe_gemma3},
    Family{"gpt2", describe_gpt2},
    Family{"llama", describe_llama},
    Family{"mistral", describe_mistral},
    Family{"phi3", describe_phi3},
    Family{"qwen2", describe_qwen2},
    Family{"qwen3", describe_qwen3},
    Family{"roberta", describe_roberta},
    Family{"smollm3", describe_smollm3},
    Family{"xlm-roberta", describe_xlm_roberta},
};

const Family& find_family(const Json& model_type) {
  const auto* found = std::ranges::find(kFamilies, model_type.text(""), &Family::model_type);
  if (found != kFamilies.end()) return *found;
  std::array<std::string_view, kFamilies.size()> names;
  std::ranges::transform(kFamilies, names.begin(), &Family::model_type);
  model_type.refuse(fmt::format("Griffin implements only {}", fmt::join(names, ", ")),
                    ErrorCode::unsupported);
}

/// `model_type` picks the family, as in transformers. A decoder's class matters only if it shows
/// that the checkpoint has no language-model head.
void refuse_other_tasks(const Json& config) {
  for (const Json& name : items_if_any(config["architectures"])) {
    if (name.text().ends_with("Classification") || name.text().ends_with("QuestionAnswering")) {
      name.refuse("Griffin implements only the head that predicts the next token",
                  ErrorCode::unsupported);
    }
  }
}

void refuse_unimplemented_options(const Json& config) {
  for (const char* key : {"add_cross_attention", "attention_chunk_size", "is_encoder_decoder",
                          "mlp_bias", "per_layer_config", "pruned_heads", "quantization",
                          "rope_interleaved", "transformers_weights"}) {
    if (config[key].is_truthy()) refuse_as_unimplemented(config[key]);
  }
}

}  // namespace

Architecture describe_architecture(const Json& config) {
  const Family& family = find_family(config["model_type"]);
  refuse_unimplemented_options(config);
  Architecture model = family.describe(config);
  if (!model.is_encoder) refuse_other_tasks(config);
  if (config["is_causal"].boolean(!model.is_encoder) == model.is_encoder) {
    refuse_as_unimplemented(config["is_causal"]);
  }
  model.model_type = family.model_type;
  return model;
}

}  // namespace griffin::models
