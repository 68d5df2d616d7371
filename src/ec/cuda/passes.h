#pragma once

#include "ec/cuda/backend.h"

namespace griffin::ec::cuda {

/// `run` without the wipe, on the current device, for callers that use the scratch again.
void queue_passes(const Job& job, const TableView& table, const Workspace& scratch,
                  StreamView stream);

}  // namespace griffin::ec::cuda
