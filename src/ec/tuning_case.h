#pragma once

#include "core/tuning/case.h"
#include "ec/job.h"

namespace griffin::ec {

/// What the tuning file calls an operation's kernel, or with host operands its pipeline.
constexpr tuning::Case case_of(Operation operation, std::int64_t rows,
                               tuning::Operands operands = tuning::Operands::plain) {
  const tuning::Kernel kernel = operation == Operation::public_keys ? tuning::Kernel::public_keys
                                : operation == Operation::multiply  ? tuning::Kernel::multiply
                                                                    : tuning::Kernel::tweak_add;
  return {kernel, rows, operands};
}

}  // namespace griffin::ec
