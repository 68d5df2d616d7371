#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cli/commands.h"
#include "cli/curve/stages.h"
#include "cli/mpi/ranks.h"
#include "cli/output.h"

namespace griffin::cli {

/// The one output of a run, which all its ranks write.
class Sink {
 public:
  /// Ranks that differ would write parts of different results. So they compare their commands, the
  /// bytes of their inputs, and the public form of what all rows share.
  Sink(const CurveCommand& command, const Ranks& ranks, Stages& stages, std::int64_t input_size,
       const std::string& shared_operands);

  [[nodiscard]] bool replaces_data() const { return output_->replaces_data(); }

  /// Whether a progress bar would be in the way, or another rank's to draw.
  [[nodiscard]] bool hides_progress() const { return output_->is_terminal() || !ranks_.is_first(); }

  /// `position` counts the bytes that all ranks have before it.
  void write(std::int64_t position, std::string_view text);

  void commit();

 private:
  const Ranks& ranks_;
  Stages& stages_;
  std::optional<Output> output_;
};

}  // namespace griffin::cli
