#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cli/commands.h"
#include "cli/read/batch.h"
#include "cli/secret_buffer.h"

namespace griffin::cli {

/// Whether the output is a file that exists, and some input is a pipe. Throws if it is an input
/// file.
bool could_have_fed_a_pipe(const CurveCommand& command);

/// Keeps the output from replacing a file that holds the input. A pipe hides where its rows came
/// from, so the old file's contents are compared with them, in constant time.
class InputGuard {
 public:
  /// Throws if the output is an input file, or could have fed a pipe in a form that can't be
  /// compared, as with `zcat keys.gz | griffin pubkeys -o keys.gz`.
  explicit InputGuard(const CurveCommand& command);

  /// Throws if the old file holds the shared scalar, which may be null, or the input's first row,
  /// or if the batch holds the old file's first or last row.
  void check(const Batch& batch, const std::uint8_t* shared_scalar);

 private:
  /// Each notes how to read the old file, and returns whether that shows all that it may hold.
  bool plan_binary(std::string_view start, std::int64_t size);
  bool plan_text(std::string_view start);

  void search_old_file(const std::vector<const std::uint8_t*>& values);
  void refuse_if(bool holds_input) const;

  const CurveCommand& command_;
  ReadOptions input_;
  bool is_piped_ = false;
  std::vector<ReadOptions> readings_;  ///< Of the old file. Empty once it has been searched.
  SecretBuffer ends_;                  ///< The values of its first and last rows.
  std::vector<const std::uint8_t*> end_values_;
};

}  // namespace griffin::cli
