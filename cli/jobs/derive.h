#pragma once

#include "cli/commands.h"
#include "cli/curve/stages.h"
#include "cli/mpi/ranks.h"

namespace griffin::cli {

/// Writes a key for each path that the command spells, the last level counting fastest.
Summary derive(const CurveCommand& command, const Ranks& ranks, Stages& stages);

}  // namespace griffin::cli
