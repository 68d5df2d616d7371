/// Readers of the options in config.json that several families share. An option that is left out
/// has the default that transformers gives it.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "core/json.h"
#include "models/arch/architecture.h"

namespace griffin::models {

using core::Json;

bool is_among(std::string_view name, std::initializer_list<std::string_view> names);

[[noreturn]] void refuse_as_unimplemented(const Json& value);

/// A dimension: low enough that no product of them overflows.
std::int64_t read_size(const Json& value, std::int64_t fallback);

float read_eps(const Json& value, double fallback);

/// Layers with full attention, scaled by 1 / sqrt(head_dim).
std::vector<LayerConfig> read_layers(const Json& count, std::int64_t fallback,
                                     std::int64_t head_dim);

/// Returns `head_dim` if attention takes it, and otherwise refuses the option that led to it.
std::int64_t checked_head_dim(std::int64_t head_dim, const Json& option);

/// For a model whose heads, by default 12, share out its hidden size.
void divide_into_heads(const Json& heads, std::string_view hidden_name, Architecture& model);

/// Refuses any other activation.
nn::GeluApproximation read_gelu(const Json& activation, std::string_view fallback);

/// `sliding_window`, which null turns off. `fallback` applies only where the key is absent.
std::optional<std::int64_t> read_window(const Json& config,
                                        std::optional<std::int64_t> fallback = {});

/// Gives `window` to the layers that `layer_types` marks as sliding. Without that list, it goes
/// to those from `first_sliding` on.
void assign_window(const Json& config, std::optional<std::int64_t> window, Architecture& model,
                   std::int64_t first_sliding = 0);

/// For a family with no window of its own. Transformers' KV cache obeys one in any config, but its
/// mask does not, so the model is defined only until the window would slide.
void limit_to_window(const Json& config, Architecture& model);

}  // namespace griffin::models
