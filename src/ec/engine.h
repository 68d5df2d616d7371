#pragma once

#include <cstdint>
#include <optional>

#include "core/scratch.h"
#include "ec/job.h"
#include "ec/plan.h"
#include "griffin/ec.h"

namespace griffin::ec {

struct Placement {
  Device operands;
  Device compute;  ///< The same, unless the operands are on the host.
};

/// What a job asks of the planner. Of `job` it reads only the operation and the rows.
Request make_request(const Job& job, std::int64_t expected_rows, Placement placement,
                     const Options& options, const Workspace& workspace);

/// One device with its table and scratch, ready for any rows of a job. On a GPU the memory comes
/// and goes in stream order.
class Engine {
 public:
  /// `expected_rows` sizes the table. The scratch serves the whole job.
  Engine(const Job& job, std::int64_t expected_rows, Placement placement, const Options& options,
         const Workspace& workspace, StreamView stream, Stats& stats);

  /// Computes the rows, and verifies them if they are on the host.
  void run(core::Range rows);

 private:
  void allocate(const Request& request, const Workspace& workspace);
  [[nodiscard]] bool is_resident(const Plan& plan) const;

  /// Builds the planned table, if there is one.
  [[nodiscard]] TableView prepare_table(const KeyTable* given) const;

  const Job& job_;
  Placement placement_;
  Verify verify_;
  StreamView stream_;
  Stats& stats_;
  Plan plan_;
  std::optional<core::Scratch> table_memory_;
  std::optional<core::Scratch> scratch_;
  TableView table_{nullptr, WindowLayout(kNarrowestWindow)};
};

}  // namespace griffin::ec
