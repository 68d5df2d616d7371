#pragma once

#include <cstdint>
#include <vector>

#include "cli/commands.h"
#include "cli/curve/plan.h"
#include "cli/curve/shared_operands.h"
#include "cli/read/batch.h"

namespace griffin::cli {

/// Hands batches to the library.
class Calculator {
 public:
  Calculator(const CurveCommand& command, const SharedOperands& shared, Plan& plan)
      : command_(command), reading_(read_options(command)), shared_(shared), plan_(plan) {}

  /// Gives each row's result the slot of its line. A row that has none is marked or refused.
  void calculate(Batch& batch, SecretBuffer& results);

 private:
  /// The library takes packed rows with points of one format, but a file may mix them.
  void calculate_group(ec::Format format, Batch& batch, SecretBuffer& results);
  void call(const ConstTensorView& points, const std::uint8_t* scalars, std::int64_t rows,
            SecretBuffer& results, SecretBuffer& status);
  void check_order(Batch& batch);
  void judge(Batch& batch) const;
  [[nodiscard]] std::string explain(ec::Status status) const;

  const CurveCommand& command_;
  ReadOptions reading_;
  const SharedOperands& shared_;
  Plan& plan_;
  std::int64_t unordered_rows_ = 0;  ///< So far, whose point and scalar could be swapped.
  std::int64_t unordered_rows_off_curve_ = 0;
  SecretBuffer status_;
  std::vector<std::int32_t> group_lines_;
  SecretBuffer group_points_;
  SecretBuffer group_scalars_;
  SecretBuffer group_results_;
  SecretBuffer group_status_;
};

}  // namespace griffin::cli
