#include "ec/run/tuning_case.h"

#include <fmt/core.h>

#include <array>

#include "ec/cpu/backend.h"
#include "ec/cuda/shape.h"
#include "ec/run/chunks.h"
#include "ec/run/plan.h"

namespace griffin::ec {
namespace {

constexpr std::string_view kTableKernel = "table";

constexpr std::array<std::string_view, 3> kOperandsWords{"plain", "pinned", "pageable"};
constexpr std::array kCurveTraits{tuning::Trait{"operands", kOperandsWords}};

constexpr std::array kCurveKnobs{
    &knob::kWindow,        &knob::kPointWindow, &knob::kBlockThreads, &knob::kBlocksPerProcessor,
    &knob::kRowsPerThread, &knob::kChunkRows,   &knob::kThreads,      &knob::kBatchRows};

core::Range curve_reach(const tuning::Case& measured, Device /*device*/) {
  const std::int64_t rows = measured.rows;
  // These have a fixed cost to repay: building a table, or pinning and filling a pipeline.
  if (is_table(measured) || operands_of(measured) != Operands::plain) {
    return {rows - rows / 3, rows + rows / 2 + 1};
  }
  return {rows - rows / 2, 2 * rows + 1};
}

std::string describe_rows(std::int64_t rows) {
  if (rows % (1 << 20) == 0) return fmt::format("{}M rows", rows >> 20);
  if (rows % (1 << 10) == 0) return fmt::format("{}K rows", rows >> 10);
  return fmt::format("{} {}", rows, rows == 1 ? "row" : "rows");
}

std::string describe_curve(const tuning::Case& part) {
  constexpr std::array kRemarks{"", ", pinned host memory", ", pageable host memory"};
  return describe_rows(part.rows) + kRemarks[static_cast<int>(operands_of(part))];
}

tuning::Case curve_case(std::string_view name, std::int64_t rows, Operands operands) {
  return {{name, kCurveTraits, kCurveKnobs, curve_reach, describe_curve},
          rows,
          {static_cast<int>(operands)}};
}

}  // namespace

tuning::Case table_case(std::int64_t rows) {
  return curve_case(kTableKernel, rows, Operands::plain);
}

tuning::Case case_of(const Operation& operation, std::int64_t rows, Operands operands) {
  return curve_case(operation.name, rows, operands);
}

bool is_table(const tuning::Case& part) { return part.kernel.name == kTableKernel; }

Operands operands_of(const tuning::Case& part) { return static_cast<Operands>(part.traits[0]); }

}  // namespace griffin::ec
