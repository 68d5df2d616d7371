#pragma once

#include <cstdint>
#include <vector>

#include "core/tuning/case.h"
#include "ec/run/route.h"

namespace griffin::ec {

/// What a call with no workspace would settle on, part by part. It runs nothing.
std::vector<tuning::Choice> choices_for(const Route& route, std::int64_t rows,
                                        const Options& options);

}  // namespace griffin::ec
