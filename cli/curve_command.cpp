// griffin pubkeys, multiply and tweak: read, parse, calculate, format and write, a block at a time.
#include <cstdio>

#include "cli/calculator.h"
#include "cli/commands.h"
#include "cli/formatter.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/plan.h"
#include "core/fail.h"

namespace griffin::cli {
namespace {

class CurveRun {
 public:
  CurveRun(const CurveCommand& command, Stages& stages)
      : stages_(stages),
        operation_(command.operation),
        plan_(command, stages),
        shared_(command),
        input_(command.input),
        output_(command.output,
                operation_ == Operation::multiply ? Secrecy::owner_only : Secrecy::none,
                {input_.identity(), shared_.scalar_file()}),
        parser_(shared_.columns(), scalar_name()),
        calculator_(operation_, shared_),
        formatter_(point_size(command.options.format)) {}

  /// Stops at the first invalid row, with the results of the rows before it written.
  void process_input() {
    while (true) {
      const auto block = timed(stages_.read, [&] { return input_.next_block(plan_.block_size()); });
      if (block.empty()) break;
      const Batch& batch = timed(
          stages_.parse, [&]() -> const Batch& { return parser_.parse(block, plan_.device()); });
      if (batch.rows > 0) process(batch);
      if (batch.refusal) {
        core::throw_error(input_.name_line(batch.refusal->line), batch.refusal->cause);
      }
    }
    if (rows_ == 0) print_message("warning: " + input_.name() + " holds no rows");
    timed(stages_.write, [&] { output_.commit(); });
  }

  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }

 private:
  [[nodiscard]] std::string_view scalar_name() const {
    return operation_ == Operation::pubkeys ? "key" : "scalar";
  }

  void process(const Batch& batch) {
    rows_ += batch.rows;
    plan_.update(rows_, batch.refusal ? 1 : input_.share_read());
    const Results results = calculator_.calculate(batch, plan_.options());
    const auto text = timed(stages_.format, [&] { return formatter_.format(results.points); });
    timed(stages_.write, [&] { output_.write(text); });
    if (results.failure != ec::Status::ok) fail_row(batch.lines[results.rows], results.failure);
  }

  [[noreturn]] void fail_row(std::int64_t line, ec::Status status) const {
    const std::string row = input_.name_line(line);
    if (status == ec::Status::invalid_scalar) {
      core::fail(shared_.scalar() != nullptr ? shared_.scalar_source() : row,
                 "the {} is out of range: it must be from {} to the group order less 1",
                 scalar_name(), operation_ == Operation::tweak ? 0 : 1);
    }
    const bool is_shared = status == ec::Status::invalid_point && shared_.point() != nullptr;
    core::throw_error(is_shared ? "--point" : row, to_string(status));
  }

  Stages& stages_;
  Operation operation_;
  Plan plan_;
  SharedOperands shared_;
  Input input_;
  Output output_;
  Parser parser_;
  Calculator calculator_;
  Formatter formatter_;
  std::int64_t rows_ = 0;
};

}  // namespace

int run(const CurveCommand& command) {
  Stages stages;
  CurveRun curve = timed(stages.total, [&] { return CurveRun(command, stages); });
  timed(stages.total, [&] { curve.process_input(); });
  if (command.stats) {
    fmt::print(stderr, "{} rows on {}\n{}", curve.rows(), curve.plan().describe(),
               describe(stages, curve.rows()));
  }
  return kSuccess;
}

}  // namespace griffin::cli
