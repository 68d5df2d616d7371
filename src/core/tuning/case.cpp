#include "core/tuning/case.h"

#include <fmt/core.h>

namespace griffin::tuning {
namespace {

std::string describe_rows(std::int64_t rows) {
  if (rows % (1 << 20) == 0) return fmt::format("{}M rows", rows >> 20);
  if (rows % (1 << 10) == 0) return fmt::format("{}K rows", rows >> 10);
  return fmt::format("{} {}", rows, rows == 1 ? "row" : "rows");
}

}  // namespace

std::string describe(const Case& measured) {
  constexpr std::array<std::string_view, kOperandsNames.size()> kRemarks{
      "", ", weights as [in, out]", ", packed weights", ", pinned host memory",
      ", pageable host memory"};
  const std::string size = measured.is_gemm()
                               ? fmt::format("{}x{}x{}, {}", measured.rows, measured.depth,
                                             measured.columns, to_string(measured.dtype))
                               : describe_rows(measured.rows);
  return fmt::format("{}, {}{}", kKernelNames[static_cast<int>(measured.kernel)], size,
                     kRemarks[static_cast<int>(measured.operands)]);
}

core::Range reach_of(const Case& measured, Device device) {
  const std::int64_t rows = measured.rows;
  // The best tile depends on how full the last wave is, and one more row can start another.
  if (measured.is_gemm() && device.is_cuda()) return {rows - rows / 8, rows + 1};
  // These have a fixed cost to repay: building a table, or pinning and filling a pipeline.
  if (measured.kernel == Kernel::table || measured.is_pipeline()) {
    return {rows - rows / 3, rows + rows / 2 + 1};
  }
  return {rows - rows / 2, 2 * rows + 1};
}

std::string describe(const Values& values) {
  std::string text;
  for (const Knob& knob : kKnobs) {
    if (values.*knob.value == 0) continue;
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", knob.name, values.*knob.value);
  }
  return text;
}

}  // namespace griffin::tuning
