#pragma once

#include <cstdint>
#include <span>

#include "cli/commands.h"
#include "cli/parser.h"
#include "cli/shared_operands.h"

namespace griffin::cli {

struct Results {
  std::span<const std::uint8_t> points;  ///< Of the rows before the first that failed.
  std::int64_t rows = 0;                 ///< How many those are.
  ec::Status failure = ec::Status::ok;   ///< Of the row after them.
};

/// Hands batches to the library.
class Calculator {
 public:
  Calculator(Operation operation, const SharedOperands& shared)
      : operation_(operation), shared_(shared) {}

  /// The results are valid until the next call.
  Results calculate(const Batch& batch, const ec::Options& options);

 private:
  struct Outputs {
    SecretBuffer points;
    SecretBuffer status;

    void reserve(std::int64_t rows, const ec::Options& options);
  };

  /// The library takes points of one format a call, but a file may mix them.
  void calculate_rows_of(ec::Format format, const Batch& batch, const ec::Options& options);
  void call(const ConstTensorView& points, const std::uint8_t* scalars, std::int64_t rows,
            Outputs& outputs, const ec::Options& options) const;

  Operation operation_;
  const SharedOperands& shared_;
  Outputs outputs_;
  SecretBuffer group_points_;
  SecretBuffer group_scalars_;
  Outputs group_outputs_;
};

}  // namespace griffin::cli
