// griffin pubkeys, multiply and tweak. While one batch is read and parsed, the one before it is
// calculated, and the one before that formatted and written.
#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "cli/commands.h"
#include "cli/curve/calculator.h"
#include "cli/curve/formatter.h"
#include "cli/curve/input_guard.h"
#include "cli/curve/ledger.h"
#include "cli/curve/pipeline.h"
#include "cli/curve/progress.h"
#include "cli/curve/source.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "core/cpu.h"
#include "core/fail.h"
#include "core/secret.h"
#include "griffin/error.h"

namespace griffin::cli {
namespace {

struct Item {
  Batch batch;
  SecretBuffer results;
  std::optional<double> share_read;
};

/// Ranks that share an affinity mask would each take all of its cores.
void share_threads(const Seat& seat) {
  if (std::getenv("OMP_NUM_THREADS") != nullptr) return;
  constexpr double kRoundingError = 1e-6;
  const double cores = std::floor(omp_get_num_procs() * seat.core_share + kRoundingError);
  omp_set_num_threads(std::max(static_cast<int>(cores), 1));
}

/// The options that decide the output or guard the keys. Devices and tables may differ by rank.
std::string spell_binding_options(const CurveCommand& command) {
  const auto number = [](auto choice) { return static_cast<int>(choice); };
  return fmt::format(
      "{} {} {} {} {} {} {} {} {}\n{}\n{}\n{}\n{}", number(command.operation),
      number(command.input_format), command.point_format ? number(*command.point_format) : -1,
      number(command.output_format), number(command.options.format), number(command.on_invalid),
      command.options.constant_time, command.delimiter.value_or('\n'),
      command.has_header ? number(*command.has_header) : -1, command.column.value_or(""),
      command.point_column.value_or(""), command.scalar_column.value_or(""),
      command.keep_column.value_or(""));
}

/// The library names its own function and field, which the user knows as an option.
std::string in_terms_of_options(std::string_view message) {
  constexpr std::string_view kField = ": max_memory is ";
  const std::size_t field = message.find(kField);
  if (field == std::string_view::npos) return std::string(message);
  return fmt::format("--max-memory is {}", message.substr(field + kField.size()));
}

class CurveRun {
 public:
  CurveRun(const CurveCommand& command, const Ranks& ranks, Stages& stages)
      : command_(command),
        ranks_(ranks),
        stages_(stages),
        plan_(command, ranks.seat(), stages),
        shared_(command, ranks),
        input_size_(measure_inputs(command.inputs, ranks)),
        calculator_(command, shared_, plan_),
        formatter_(command) {}

  /// Returns the first line of --stats. After a refusal, the rows before it have been written.
  std::string process_inputs() {
    if (ranks_.is_first()) guard_.emplace(command_);
    for (const std::string& path : command_.inputs) process(path);
    timed(stages_.write, [&] { commit(); });
    // The rank that had the first invalid row speaks for all.
    if (first_invalid_) print_message("marked " + describe_invalid_rows());
    if (total_.rows == 0 && ranks_.is_first())
      print_message("warning: " + name_inputs() + " holds no rows");
    return plan_.describe();
  }

  [[nodiscard]] std::int64_t rows() const { return total_.rows; }

 private:
  void process(const std::string& path) {
    source_.emplace(path, read_options(command_), ranks_);
    if (!output_) {
      open_output();
      const std::int64_t rows = source_->estimate_rows(input_size_.value_or(0));
      if (rows > 0) plan_.update(rows, 1);
    }
    if (!source_->preamble().note.empty()) tell(source_->preamble().note);
    source_->divide(plan_.portion());

    Ledger ledger(ranks_);
    std::optional<Progress> progress(std::in_place, output_->is_terminal() || !ranks_.is_first(),
                                     start_);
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

  void open_output() {
    const auto open = [&](std::optional<SharedDraft> draft) {
      const bool is_secret = command_.operation == Operation::multiply;
      output_.emplace(command_.output, is_secret ? Secrecy::owner_only : Secrecy::none, draft);
    };
    if (ranks_.is_alone()) return open(std::nullopt);

    const std::uint32_t draft = agree_with_first_rank();
    if (ranks_.is_first()) open(SharedDraft{draft, true});
    ranks_.wait_for_all();
    if (!ranks_.is_first()) open(SharedDraft{draft, false});
  }

  /// Ranks that differ would write parts of different results. Returns the number of their draft.
  std::uint32_t agree_with_first_rank() {
    struct Intent {
      std::size_t files;
      std::size_t options;
      std::size_t operand;
      std::uint32_t draft;
    };
    const std::hash<std::string> hash;
    const std::string files = fmt::format("{}\n{}\n{}", fmt::join(command_.inputs, "\n"),
                                          input_size_.value_or(0), command_.output);
    const Intent own{hash(files), hash(spell_binding_options(command_)),
                     hash(shared_.public_bytes()), std::random_device()()};
    // Ranks meet here once each has started CUDA.
    const Intent first = timed(stages_.start_up, [&] { return ranks_.gather(own).front(); });
    const auto require = [&](bool agrees, std::string_view difference) {
      if (agrees) return;
      core::fail("MPI", "ranks share one job, but rank {} has {} than rank 0", ranks_.seat().rank,
                 difference);
    };
    require(own.files == first.files, "other files");
    require(own.options == first.options, "other options");
    require(own.operand == first.operand, "another --point or scalar");
    return first.draft;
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
    if (rows == 0) return;
    if (guard_) guard_->check(item.batch, shared_.scalar());
    rows_calculated_ += rows;
    plan_.update(rows_calculated_, item.batch.refusal ? 1 : item.share_read);
    calculator_.calculate(item.batch, item.results);
  }

  /// Returns the rows so far, on all ranks.
  std::int64_t write(const Item& item, Ledger& ledger) {
    const Batch& batch = item.batch;
    Formatted formatted =
        timed(stages_.format, [&] { return formatter_.format(batch, item.results); });
    formatted.tally.warnings =
        batch.first_risky_id && batch.first_risky_id->line < batch.size() ? 1 : 0;
    const Tally before = ledger.enter(formatted.tally, batch.is_last && !batch.refusal);
    const auto explain = [&](const Refusal& remark) {
      return source_->name_line(before.lines + remark.line) + ": " + remark.cause;
    };
    if (formatted.tally.warnings > 0 && total_.warnings + before.warnings == 0)
      print_message("warning: " + explain(*batch.first_risky_id));
    timed(stages_.write, [&] {
      ranks_.is_alone() ? output_->write(formatted.text)
                        : output_->write_at(total_.bytes + before.bytes, formatted.text);
    });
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
    if (total_.rows == 0 && output_->replaces_data())
      core::fail(name_inputs(), "it holds no rows, so {} is left as it was", command_.output);
    if (first_invalid_ && total_.invalid == total_.rows)
      core::fail(name_inputs(), "no row is valid: {}", describe_invalid_rows());
    if (!ranks_.is_first()) output_->flush();
    ranks_.wait_for_all();
    if (ranks_.is_first()) output_->commit();
    ranks_.wait_for_all();  // A rank that leaves removes the draft.
  }

  const CurveCommand& command_;
  const Ranks& ranks_;
  Stages& stages_;
  Plan plan_;
  SharedOperands shared_;
  std::optional<std::int64_t> input_size_;
  std::optional<InputGuard> guard_;  ///< On the first rank.
  std::optional<Source> source_;
  std::optional<Output> output_;
  Calculator calculator_;
  Formatter formatter_;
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
    const auto [plan, rows] = timed(stages.total, [&] {
      return core::with_wiped_stack([&] {
        CurveRun curve(command, ranks, stages);
        const std::string description = curve.process_inputs();
        return std::pair(description, curve.rows());
      });
    });
    if (command.stats && ranks.is_first()) {
      const std::string where =
          ranks.is_alone() ? ""
                           : fmt::format("{} ranks, the first with {} on ", ranks.seat().ranks,
                                         counted(core::cpu_threads(), "thread"));
      fmt::print(stderr, "{} rows on {}{}\n{}", rows, where, plan, describe(stages, rows));
    }
    return kSuccess;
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
