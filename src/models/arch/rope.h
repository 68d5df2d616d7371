/// RoPE and its scalings, as config.json spells them.
#pragma once

#include "core/json.h"
#include "models/arch/architecture.h"

namespace griffin::models {

/// What differs among the families.
struct RopeDialect {
  const char* theta_key = "rope_theta";  ///< At the top level, where transformers 4 has it.
  double theta = 10000;
  bool extends_context = true;  ///< Whether a scaling may raise `max_positions`.
  bool is_phi = false;          ///< The rotation may be partial, and the one scaling is LongRoPE.
};

/// Transformers 4 writes rope_scaling, and transformers 5 rope_parameters. It may be null.
core::Json rope_parameters(const core::Json& config);

/// Returns the index of the new RoPE. It reads `head_dim`, and may change `max_positions`.
int add_rope(const core::Json& config, const core::Json& parameters, const RopeDialect& dialect,
             Architecture& model);

}  // namespace griffin::models
