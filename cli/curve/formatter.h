#pragma once

#include <cstdint>
#include <string_view>

#include "cli/commands.h"
#include "cli/curve/ledger.h"
#include "cli/read/batch.h"
#include "core/partition.h"

namespace griffin::cli {

struct Formatted {
  std::string_view text;
  Tally tally;
};

/// Spells the results of a batch, on all threads.
class Formatter {
 public:
  explicit Formatter(const CurveCommand& command)
      : result_size_(point_size(command.options.format)),
        is_binary_(command.output_format == OutputFormat::bin),
        has_ids_(command.keep_column.has_value()) {}

  /// The text is valid until the next call, and while `results` are.
  Formatted format(const Batch& batch, const SecretBuffer& results);

 private:
  [[nodiscard]] std::int64_t row_size() const {
    return is_binary_ ? result_size_ : 2 * result_size_ + 1;
  }
  [[nodiscard]] Tally measure(const Batch& batch, core::Range lines) const;
  void spell(const Batch& batch, const SecretBuffer& results, core::Range lines, char* out) const;
  char* spell_results(const SecretBuffer& results, core::Range lines, char* out) const;

  std::int64_t result_size_;
  bool is_binary_;
  bool has_ids_;
  SecretBuffer text_;
};

}  // namespace griffin::cli
