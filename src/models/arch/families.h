#pragma once

#include "core/json.h"
#include "models/arch/architecture.h"

namespace griffin::models {

/// The model that a config.json describes. Throws, naming it, at any option that would change the
/// arithmetic and is not implemented.
Architecture describe_architecture(const core::Json& config);

}  // namespace griffin::models
