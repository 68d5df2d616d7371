// To add a family, describe it in a header of its own and give it a row in kFamilies.
#include "models/arch/families.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "models/arch/gpt2.h"
#include "models/arch/llama.h"
#include "models/arch/mistral.h"
#include "models/arch/qwen2.h"
#include "models/io/configs.h"

namespace griffin::models {
namespace {

struct Family {
  std::string_view model_type;
  Architecture (*describe)(const Json& config);
};

constexpr std::array kFamilies{
    Family{"gpt2", describe_gpt2},
    Family{"llama", describe_llama},
    Family{"mistral", describe_mistral},
    Family{"qwen2", describe_qwen2},
};

const Family& find_family(const Json& model_type) {
  const auto* found = std::ranges::find(kFamilies, model_type.text(""), &Family::model_type);
  if (found != kFamilies.end()) return *found;
  std::array<std::string_view, kFamilies.size()> names;
  std::ranges::transform(kFamilies, names.begin(), &Family::model_type);
  model_type.refuse(fmt::format("Griffin implements only {}", fmt::join(names, ", ")),
                    ErrorCode::unsupported);
}

/// `model_type` picks the family, as in transformers. A class name matters only if it shows that
/// the checkpoint has no language-model head.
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
                          "quantization_config", "rope_interleaved", "transformers_weights"}) {
    if (config[key].is_truthy()) refuse_as_unimplemented(config[key]);
  }
  if (!config["is_causal"].boolean(true)) refuse_as_unimplemented(config["is_causal"]);
}

/// The forward pass has only full attention, which is the same until a window starts to slide.
void limit_to_windows(Architecture& model) {
  for (const LayerConfig& layer : model.layers) {
    if (!layer.sliding_window || *layer.sliding_window >= model.max_positions) continue;
    model.max_positions = *layer.sliding_window;
    model.max_positions_source = "sliding_window";
  }
}

}  // namespace

Architecture describe_architecture(const Json& config) {
  const Family& family = find_family(config["model_type"]);
  refuse_other_tasks(config);
  refuse_unimplemented_options(config);
  Architecture model = family.describe(config);
  model.model_type = family.model_type;
  limit_to_windows(model);
  return model;
}

}  // namespace griffin::models
