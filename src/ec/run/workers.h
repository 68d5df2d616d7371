#pragma once

#include <vector>

#include "ec/ops/operation.h"
#include "griffin/ec/types.h"

namespace griffin::ec {

/// The part of a job that the workers on `device` are expected to do together.
double expected_share(Device device, const std::vector<Device>& workers);

/// Runs a job on host operands with a thread for each of `devices`.
void run_on_workers(const Operation& operation, const core::Columns& columns,
                    const std::vector<Device>& devices, const Options& options, Stats& stats);

}  // namespace griffin::ec
