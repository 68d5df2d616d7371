/// An operation on one device: which kernels it gets, the scratch that they need, and running them.
#pragma once

#include <cstdint>

#include "ec/ops/operation.h"
#include "ec/run/tuning_case.h"

namespace griffin::ec {

/// Rows that the CPU computes before some of them are verified.
inline constexpr std::int64_t kCpuChunkRows = 1 << 20;

Timing timing_of(const Operation& operation, const Options& options);

struct Route {
  const Operation* operation;
  Device operands;
  Device compute;  ///< The same, unless the operands are on the host.
  Timing timing;
  /// The call's, if there is one. Groups and messages take room that no spec tells.
  const core::Columns* columns = nullptr;

  [[nodiscard]] bool is_pipelined() const { return operands != compute; }
  [[nodiscard]] const Multiplier& multiplier() const;
  [[nodiscard]] bool reads_table() const;

  /// `griffin tune` measures the variable-time kernels, so the others get no values.
  [[nodiscard]] const tuning::Values& tuned(std::int64_t rows, Operands where) const;
};

/// For the steps and their temporaries, on rows in the memory of the device that computes.
ScratchNeed steps_scratch_need(const Route& route, std::int64_t rows);

/// Runs them, or on a GPU queues them. That GPU is current, and the caller wipes its scratch.
void run_steps(const Route& route, const core::Columns& columns, const TableView& table,
               const Workspace& scratch, StreamView stream);

/// How `run_steps` would go about the first of its multiplications.
tuning::Choice steps_choice(const Route& route, std::int64_t rows, std::int64_t scratch);

}  // namespace griffin::ec
