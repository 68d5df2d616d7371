// The curve's commands. While one batch is read and parsed, the one before it is calculated, and
// the one before that formatted and written.
#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "cli/commands.h"
#include "cli/curve/calculator.h"
#include "cli/curve/formatter.h"
#include "cli/curve/input_guard.h"
#include "cli/curve/ledger.h"
#include "cli/curve/pipeline.h"
#include "cli/curve/progress.h"
#include "cli/curve/sink.h"
#include "cli/curve/source.h"
#include "cli/curve/work.h"
#include "cli/jobs/derive.h"
#include "cli/jobs/table_work.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "core/cpu.h"
#include "core/fail.h"
#include "core/secret.h"
#include "griffin/error.h"

namespace griffin::cli {
namespace {

/// Ranks that share an affinity mask would each take all of its cores.
void share_threads(const Seat& seat) {
  if (std::getenv("OMP_NUM_THREADS") != nullptr) return;
  constexpr double kRoundingError = 1e-6;
  const double cores = std::floor(omp_get_num_procs() * seat.core_share + kRoundingError);
  omp_set_num_threads(std::max(static_cast<int>(cores), 1));
}

/// The library names its own function and field, which the user knows as an option.
std::string in_terms_of_options(std::string_view message) {
  constexpr std::string_view kField = ": max_memory is ";
  const std::size_t field = message.find(kField);
  if (field == std::string_view::npos) return std::string(message);
  return fmt::format("--max-memory is {}", message.substr(field + kField.size()));
}

/// pubkeys, multiply and tweak.
class KeyWork : public Work {
 public:
  KeyWork(const CurveCommand& command, const SharedOperands& shared, Plan& plan, bool guards_input)
      : command_(command),
        shared_(shared),
        calculator_(command, shared, plan),
        formatter_(command) {
    if (guards_input) guard_.emplace(command);
  }

  std::unique_ptr<Reader> open(Input& input) override {
    return open_reader(input, read_options(command_));
  }

  void calculate(Item& item) override {
    if (guard_) guard_->check(item.batch, shared_.scalar());
    calculator_.calculate(item.batch, item.results);
  }

  Formatted format(const Item& item) override {
    return formatter_.format(item.batch, item.results);
  }

 private:
  const CurveCommand& command_;
  const SharedOperands& shared_;
  std::optional<InputGuard> guard_;
  Calculator calculator_;
  Formatter formatter_;
};

class CurveRun {
 public:
  CurveRun(const CurveCommand& command, const Ranks& ranks, Stages& stages)
      : command_(command),
        ranks_(ranks),
        stages_(stages),
        plan_(command, ranks.seat(), stages),
        shared_(command, ranks),
        input_size_(measure_inputs(command.inputs, ranks)),
        work_(command.is_job()
                  ? make_table_work(command, shared_, plan_)
                  : std::make_unique<KeyWork>(command, shared_, plan_, ranks.is_first())) {}

  /// After a refusal, the rows before it have been written.
  Summary process_inputs() {
    for (const std::string& path : command_.inputs) process(path);
    commit();
    // The rank that had the first invalid row speaks for all.
    if (first_invalid_)
      print_message((gives_verdicts() ? "found " : "marked ") + describe_invalid_rows());
    if (total_.rows == 0 && ranks_.is_first())
      print_message("warning: " + name_inputs() + " holds no rows");
    return {plan_.describe(), total_.rows,
            gives_verdicts() && total_.invalid > 0 ? kFailure : kSuccess};
  }

 private:
  [[nodiscard]] bool gives_verdicts() const { return command_.operation == Operation::verify; }

  void process(const std::string& path) {
    source_.emplace(path, read_options(command_), ranks_, *work_);
    if (!sink_) {
      sink_.emplace(command_, ranks_, stages_, input_size_.value_or(0),
                    ranks_.is_alone() ? "" : shared_.public_bytes());
      const std::int64_t rows = source_->estimate_rows(input_size_.value_or(0));
      if (rows > 0) plan_.update(rows, 1);
    }
    if (!source_->preamble().note.empty()) tell(source_->preamble().note);
    source_->divide(plan_.portion());

    Ledger ledger(ranks_);
    std::optional<Progress> progress(std::in_place, sink_->hides_progress(), start_);
    Pipeline<Item>::run(
        {.produce = [&](Item& item) { return read(item); },
         .transform = [&](Item& item) { calculate(item); },
         .consume = [&](Item& item) { progress->show(write(item, ledger), item.share_read); },
         .interrupt = [&] { source_->input().interrupt(); }});
    const Tally file = ledger.close();
    progress.reset();
    total_ += file;
    bytes_done_ += source_->input().size().value_or(0);
    report_skipped_lines(file);
  }

  void tell(std::string_view note) const {
    if (ranks_.is_first()) print_message(fmt::format("{}: {}", source_->input().name(), note));
  }

  [[nodiscard]] std::string name_inputs() const {
    return command_.inputs.size() == 1 ? source_->input().name() : "the input";
  }

  bool read(Item& item) {
    const Input& input = source_->input();
    const double reading_before = input.seconds_reading();
    const bool goes_on =
        timed(stages_.parse, [&] { return source_->read(item.batch, plan_.portion()); });
    stages_.read += input.seconds_reading() - reading_before;
    stages_.parse -= input.seconds_reading() - reading_before;
    if (input_size_) {
      item.share_read = std::min(
          static_cast<double>(bytes_done_ + input.position()) / static_cast<double>(*input_size_),
          1.0);
    } else {
      item.share_read =
          input.has_ended() && command_.inputs.size() == 1 ? std::optional(1.0) : std::nullopt;
    }
    return goes_on;
  }

  void calculate(Item& item) {
    const std::vector<Line>& lines = item.batch.lines;
    const std::int64_t rows = item.batch.is_dense()
                                  ? item.batch.size()
                                  : std::count(lines.begin(), lines.end(), Line::row);
    item.result_bytes = 0;
    if (rows == 0) return;
    rows_calculated_ += rows;
    plan_.update(rows_calculated_, item.batch.refusal ? 1 : item.share_read);
    work_->calculate(item);
  }

  /// Returns the rows so far, on all ranks.
  std::int64_t write(const Item& item, Ledger& ledger) {
    const Batch& batch = item.batch;
    Formatted formatted = timed(stages_.format, [&] { return work_->format(item); });
    formatted.tally.warnings =
        batch.first_risky_id && batch.first_risky_id->line < batch.size() ? 1 : 0;
    const Tally before = ledger.enter(formatted.tally, batch.is_last && !batch.refusal);
    const auto explain = [&](const Refusal& remark) {
      return source_->name_line(before.lines + remark.line) + ": " + remark.cause;
    };
    if (formatted.tally.warnings > 0 && total_.warnings + before.warnings == 0)
      print_message("warning: " + explain(*batch.first_risky_id));
    sink_->write(total_.bytes + before.bytes, formatted.text);
    if (batch.refusal) throw Error(explain(*batch.refusal));
    if (batch.first_invalid && total_.invalid + before.invalid == 0)
      first_invalid_ = explain(*batch.first_invalid);
    return total_.rows + before.rows + formatted.tally.rows;
  }

  void report_skipped_lines(const Tally& file) const {
    const std::string comments = counted(file.commented_rows, "comment") +
                                 " that could hold a row; quote an ID that starts with #";
    if (file.commented_rows > 0 && file.rows == 0)
      core::fail(source_->input().name(), "it holds no rows but {}", comments);
    if (file.commented_rows > 0) tell("skipped " + comments);
    if (file.empty_lines > 0) {
      tell("skipped " + counted(file.empty_lines, "empty line") +
           " among the rows; if they stand for NULLs, the results after them have moved up");
    }
  }

  [[nodiscard]] std::string describe_invalid_rows() const {
    return fmt::format("{} of {}; the first is {}", counted(total_.invalid, "invalid row"),
                       total_.rows, *first_invalid_);
  }

  void commit() {
    // What should have fed the pipe may have failed.
    if (total_.rows == 0 && gives_verdicts())
      core::fail(name_inputs(), "it holds no signature to verify");
    if (total_.rows == 0 && sink_->replaces_data())
      core::fail(name_inputs(), "it holds no rows, so {} is left as it was", command_.output);
    if (first_invalid_ && total_.invalid == total_.rows && !gives_verdicts())
      core::fail(name_inputs(), "no row is valid: {}", describe_invalid_rows());
    sink_->commit();
  }

  const CurveCommand& command_;
  const Ranks& ranks_;
  Stages& stages_;
  Plan plan_;
  SharedOperands shared_;
  std::optional<std::int64_t> input_size_;
  std::unique_ptr<Work> work_;
  std::optional<Source> source_;
  std::optional<Sink> sink_;
  Progress::Clock::time_point start_ = Progress::Clock::now();
  std::int64_t bytes_done_ = 0;  ///< In the files before this one.
  std::int64_t rows_calculated_ = 0;
  Tally total_;  ///< Of those files.
  std::optional<std::string> first_invalid_;
};

}  // namespace

int run(const CurveCommand& command) {
  Stages stages;
  const Ranks ranks = timed(stages.total, [] { return Ranks(); });
  if (!ranks.is_alone()) {
    stages.start_up = stages.total;
    share_threads(ranks.seat());
  }
  try {
    const auto [plan, rows, status] = timed(stages.total, [&] {
      return core::with_wiped_stack([&] {
        if (command.operation == Operation::derive) return derive(command, ranks, stages);
        return CurveRun(command, ranks, stages).process_inputs();
      });
    });
    if (command.stats && ranks.is_first()) {
      const std::string where =
          ranks.is_alone() ? ""
                           : fmt::format("{} ranks, the first with {} on ", ranks.seat().ranks,
                                         counted(core::cpu_threads(), "thread"));
      fmt::print(stderr, "{} rows on {}{}\n{}", rows, where, plan, describe(stages, rows));
    }
    return status;
  } catch (const FailedElsewhere&) {
    return kFailure;
  } catch (const ClosedPipe&) {
    throw;  // Only a lone process writes to a pipe.
  } catch (const std::exception& error) {
    // Said before MPI ends, after which the launcher may kill any rank.
    if (ranks.resign()) print_message(in_terms_of_options(error.what()));
    return kFailure;
  }
}

}  // namespace griffin::cli
