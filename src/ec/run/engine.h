#pragma once

#include <cstdint>
#include <optional>

#include "core/scratch.h"
#include "ec/run/plan.h"
#include "ec/run/route.h"
#include "griffin/ec/types.h"

namespace griffin::ec {

/// What a job of `rows` rows asks of the planner. `expected_rows` sizes the table.
Request make_request(const Route& route, std::int64_t rows, std::int64_t expected_rows,
                     const Options& options, const Workspace& workspace);

/// One device with its table and scratch, ready for any rows of a job. On a GPU the memory comes
/// and goes in stream order.
class Engine {
 public:
  /// `expected_rows` sizes the table. The scratch serves the whole job.
  Engine(const Route& route, const core::Columns& columns, std::int64_t expected_rows,
         const Options& options, const Workspace& workspace, StreamView stream, Stats& stats);

  /// Computes the rows, and verifies them if they are on the host.
  void run(core::Range rows);

 private:
  void run_on_cpu(core::Range rows, const Workspace& scratch);
  void run_on_gpu(core::Range rows, const Workspace& scratch);
  void verify_chunk(core::Range rows);

  void allocate(const Request& request, const Workspace& workspace);
  [[nodiscard]] bool is_resident(const Plan& plan) const;
  [[nodiscard]] TableView build_planned_table() const;

  Route route_;
  const core::Columns& columns_;
  Verify verify_;
  StreamView stream_;
  Stats& stats_;
  Plan plan_;
  std::optional<core::Scratch> table_memory_;
  std::optional<core::Scratch> scratch_;
  TableView table_ = kNoTable;
};

}  // namespace griffin::ec
