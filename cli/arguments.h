#pragma once

#include <optional>
#include <stdexcept>
#include <variant>

#include "cli/commands.h"

namespace griffin::cli {

using Command = std::variant<DevicesCommand, BenchCommand, TuneCommand, CurveCommand>;

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Returns nothing if the arguments asked for help or the version, which has then been printed.
std::optional<Command> parse_arguments(int argc, const char* const* argv);

}  // namespace griffin::cli
