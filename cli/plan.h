#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cli/commands.h"
#include "cli/stages.h"

namespace griffin::cli {

/// The device and the table of a run, which follow what is known of the input's size.
class Plan {
 public:
  /// Throws if the command names a device that can't serve it.
  Plan(const CurveCommand& command, Stages& stages);

  /// Prepares for an input that has had `rows` rows in `share_read` of its length.
  void update(std::int64_t rows, std::optional<double> share_read);

  [[nodiscard]] Device device() const { return device_; }

  /// How much text to take at a time.
  [[nodiscard]] std::int64_t block_size() const;

  /// For the library's calls, until the next update.
  [[nodiscard]] ec::Options options() const;

  /// As in "cuda:0, window 22, table 1073.7 MB".
  [[nodiscard]] std::string describe() const;

 private:
  void open_device();

  /// Builds a table for `planned` rows, unless the present one serves `expected`.
  void fit_table(std::int64_t expected, std::int64_t planned);

  const CurveCommand& command_;
  Stages& stages_;
  Device device_;
  bool may_move_to_gpu_;
  std::optional<ec::KeyTable> table_;
  std::int64_t table_rows_ = 0;  ///< What the table was sized for.
};

}  // namespace griffin::cli
