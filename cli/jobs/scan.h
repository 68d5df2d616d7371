#pragma once

#include "cli/jobs/table_work.h"

namespace griffin::cli {

/// `shared` has the scan key as its scalar, and the spend key as its point.
std::unique_ptr<Work> make_scan_work(const CurveCommand& command, const SharedOperands& shared,
                                     Plan& plan);

}  // namespace griffin::cli
