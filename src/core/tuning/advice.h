#pragma once

#include "core/tuning/case.h"
#include "griffin/tuning_advice.h"

namespace griffin::tuning {

/// Says where a planner's choice comes from.
TuningAdvice explain(Device device, const Choice& choice);

}  // namespace griffin::tuning
