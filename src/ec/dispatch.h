#pragma once

#include <vector>

#include "ec/job.h"
#include "griffin/ec.h"

namespace griffin::ec {

/// Runs a checked job. `workers` is the operands' device alone, unless they are on the host.
void dispatch(const Job& job, Device operands, const std::vector<Device>& workers,
              const Options& options, const Workspace& workspace, StreamView stream);

}  // namespace griffin::ec
