#pragma once

#include <cstdint>
#include <vector>

#include "core/tuning/case.h"
#include "ec/engine.h"

namespace griffin::ec {

/// What a call with no workspace would settle on, part by part. It runs nothing.
std::vector<tuning::Choice> choices_for(Operation operation, std::int64_t rows, Placement placement,
                                        const Options& options);

}  // namespace griffin::ec
