#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/curve/stages.h"
#include "cli/mpi/module.h"
#include "cli/read/reader.h"

namespace griffin::cli {

/// The devices and the table of a run, which follow what is known of the input's size.
class Plan {
 public:
  /// Throws if the command names a device that can't serve it.
  Plan(const CurveCommand& command, const Seat& seat, Stages& stages);

  /// Prepares for an input that has had `rows` rows in `share_read` of its length.
  void update(std::int64_t rows, std::optional<double> share_read);

  /// How much input to take at a time. Any thread may ask.
  [[nodiscard]] Portion portion() const;

  /// For the library's next call. It leaves out the workers that have failed.
  [[nodiscard]] ec::Options options();

  /// As in "cuda:0, window 22, table 1073.7 MB", with a line for each worker if there are several.
  [[nodiscard]] std::string describe();

 private:
  struct Worker {
    Device device;
    ec::WorkerStats stats{};
  };

  void open_devices();
  void employ(const std::vector<Device>& devices);
  void fit_portion();
  void collect_stats();
  [[nodiscard]] std::vector<Device> working_devices() const;
  [[nodiscard]] ec::TableOptions table_options() const;

  /// Builds a table for `planned` rows, unless the present one serves `expected`.
  void fit_table(std::int64_t expected, std::int64_t planned);

  const CurveCommand& command_;
  Seat seat_;
  Stages& stages_;
  std::vector<Worker> workers_;
  bool may_move_to_gpu_;
  std::optional<ec::KeyTable> table_;
  std::int64_t table_rows_ = 0;  ///< What the table was sized for.
  mutable std::mutex portion_mutex_;
  Portion portion_;
};

}  // namespace griffin::cli
