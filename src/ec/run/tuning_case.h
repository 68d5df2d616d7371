/// The curve's kernels as the tuning file knows them.
#pragma once

#include "core/tuning/case.h"
#include "ec/ops/operation.h"

namespace griffin::ec {

enum class Operands : std::uint8_t {
  plain,     ///< On the device that computes.
  pinned,    ///< On their way through a GPU from pinned host memory,
  pageable,  ///< or from any other.
};

/// Building the table of multiples of G, and then using it.
tuning::Case table_case(std::int64_t rows);

/// An operation's kernels, or with host operands its pipeline.
tuning::Case case_of(const Operation& operation, std::int64_t rows,
                     Operands operands = Operands::plain);

bool is_table(const tuning::Case& part);
Operands operands_of(const tuning::Case& part);

}  // namespace griffin::ec
