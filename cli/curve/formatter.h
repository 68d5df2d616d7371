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

/// Of an ID, with its quotes and the comma after it.
std::int64_t quoted_size(std::string_view id);
char* quote(std::string_view id, char* out);

/// Spells the results of a batch, on all threads.
class Formatter {
 public:
  explicit Formatter(const CurveCommand& command)
      : result_size_(command.operation == Operation::verify ? 0
                                                            : point_size(command.options.format)),
        is_binary_(command.output_format == OutputFormat::bin),
        has_ids_(command.keep_column.has_value()) {}

  /// The text is valid until the next call, and while `results` are.
  Formatted format(const Batch& batch, const SecretBuffer& results);

  [[nodiscard]] Tally measure(const Batch& batch, core::Range lines) const;

 private:
  /// The result of a row that has no bytes.
  static constexpr std::string_view kVerdict = "valid\n";

  [[nodiscard]] std::int64_t row_size() const {
    if (result_size_ == 0) return std::ssize(kVerdict);
    return is_binary_ ? result_size_ : 2 * result_size_ + 1;
  }
  void spell(const Batch& batch, const SecretBuffer& results, core::Range lines, char* out) const;
  char* spell_results(const SecretBuffer& results, core::Range lines, char* out) const;

  std::int64_t result_size_;
  bool is_binary_;
  bool has_ids_;
  SecretBuffer text_;
};

}  // namespace griffin::cli
