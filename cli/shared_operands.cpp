#include "cli/shared_operands.h"

#include "cli/explain.h"
#include "cli/input.h"
#include "cli/lines.h"
#include "core/fail.h"

namespace griffin::cli {

SharedOperands::SharedOperands(const CurveCommand& command)
    : columns_{.point = command.operation != Operation::pubkeys && !command.point,
               .scalar = !command.scalar_file} {
  if (command.point && !parse_point(*command.point, point_.emplace().data())) {
    core::throw_error("--point", explain_point(*command.point));
  }
  if (command.scalar_file == "-" && command.input == "-") {
    core::fail("--scalar-file", "standard input cannot hold both the scalar and the points");
  }
  if (command.scalar_file) read_scalar(*command.scalar_file);
}

void SharedOperands::read_scalar(const std::string& path) {
  constexpr std::int64_t kBlockSize = 2 * kLongestLine;
  Input input(path);
  scalar_file_ = input.identity();
  Parser parser({.scalar = true}, "scalar");
  for (std::string_view block; !(block = input.next_block(kBlockSize)).empty();) {
    const Batch& batch = parser.parse(block);
    for (std::int64_t row = 0; row < batch.rows; ++row) {
      const std::string source = input.name_line(batch.lines[row]);
      if (scalar() != nullptr) core::fail(source, "a second scalar, but --scalar-file takes one");
      scalar_.reserve(ec::kScalarSize);
      std::copy_n(batch.scalars.data(), ec::kScalarSize, scalar_.data());
      scalar_source_ = source;
    }
    if (batch.refusal)
      core::throw_error(input.name_line(batch.refusal->line), batch.refusal->cause);
  }
  if (scalar() == nullptr) core::fail(input.name(), "there is no scalar in it");
}

}  // namespace griffin::cli
