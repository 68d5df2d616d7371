#pragma once

#include "ec/job.h"
#include "griffin/ec.h"

namespace griffin::ec {

struct Placement {
  Device operands;
  Device compute;  ///< The same, unless the operands are on the host.
};

/// Finds a checked job its table and scratch, runs it, and verifies it if it is on the host.
void dispatch(const Job& job, Placement placement, const Options& options,
              const Workspace& workspace, StreamView stream);

}  // namespace griffin::ec
