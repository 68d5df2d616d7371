#pragma once

#include "cli/commands.h"

namespace griffin::cli {

/// Throws if the output would replace an input. A pipe hides where its rows came from, so then only
/// an earlier result of the same command may be replaced.
void protect_inputs(const CurveCommand& command);

}  // namespace griffin::cli
