/// The options that hold runs of numbers. Each throws a UsageError that names the option.
#pragma once

#include <string_view>

#include "cli/commands.h"

namespace griffin::cli {

/// As in "0/0-199999", perhaps after "m/".
void parse_path(std::string_view text, JobOptions& job);

/// As in "1,5-9". They are added to the job's.
void parse_labels(std::string_view text, JobOptions& job);

}  // namespace griffin::cli
