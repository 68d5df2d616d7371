#pragma once

#include "core/tuning/case.h"
#include "griffin/tuning.h"

namespace griffin::tuning {

/// Says where a planner's choice comes from.
TuningAdvice explain(Device device, const Choice& choice);

}  // namespace griffin::tuning
