#include "cli/curve/sink.h"

#include <fmt/format.h>

#include <random>

#include "core/fail.h"

namespace griffin::cli {
namespace {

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

std::string spell_job_options(const CurveCommand& command) {
  const JobOptions& job = command.job;
  std::string text = fmt::format("{} {} {} {}", static_cast<int>(job.scheme), job.taproot,
                                 command.options.allow_high_s, fmt::join(job.labels, ","));
  for (const auto& column : job.columns) text += "\n" + column.value_or("");
  for (const core::Range level : job.path) text += fmt::format("/{}-{}", level.begin, level.end);
  return text;
}

/// Returns the number of the first rank's draft.
std::uint32_t agree_with_first_rank(const CurveCommand& command, const Ranks& ranks,
                                    std::int64_t input_size, const std::string& shared_operands) {
  struct Intent {
    std::size_t files;
    std::size_t options;
    std::size_t operand;
    std::uint32_t draft;
  };
  const std::hash<std::string> hash;
  const std::string files =
      fmt::format("{}\n{}\n{}", fmt::join(command.inputs, "\n"), input_size, command.output);
  const Intent own{hash(files), hash(spell_binding_options(command) + spell_job_options(command)),
                   hash(shared_operands), std::random_device()()};
  const Intent first = ranks.gather(own).front();
  const auto require = [&](bool agrees, std::string_view difference) {
    if (agrees) return;
    core::fail("MPI", "ranks share one job, but rank {} has {} than rank 0", ranks.seat().rank,
               difference);
  };
  require(own.files == first.files, "other files");
  require(own.options == first.options, "other options");
  require(own.operand == first.operand,
          command.is_job() ? "another key" : "another --point or scalar");
  return first.draft;
}

}  // namespace

Sink::Sink(const CurveCommand& command, const Ranks& ranks, Stages& stages, std::int64_t input_size,
           const std::string& shared_operands)
    : ranks_(ranks), stages_(stages) {
  const auto open = [&](std::optional<SharedDraft> draft) {
    const bool is_secret =
        command.operation == Operation::multiply || command.operation == Operation::scan;
    output_.emplace(command.output, is_secret ? Secrecy::owner_only : Secrecy::none, draft);
  };
  if (ranks.is_alone()) {
    open(std::nullopt);
    return;
  }
  // Ranks meet here once each has started CUDA.
  const std::uint32_t draft = timed(stages.start_up, [&] {
    return agree_with_first_rank(command, ranks, input_size, shared_operands);
  });
  if (ranks.is_first()) open(SharedDraft{draft, true});
  ranks.wait_for_all();
  if (!ranks.is_first()) open(SharedDraft{draft, false});
}

void Sink::write(std::int64_t position, std::string_view text) {
  const Stopwatch stopwatch(stages_.write);
  ranks_.is_alone() ? output_->write(text) : output_->write_at(position, text);
}

void Sink::commit() {
  const Stopwatch stopwatch(stages_.write);
  if (!ranks_.is_first()) output_->flush();
  ranks_.wait_for_all();
  if (ranks_.is_first()) output_->commit();
  ranks_.wait_for_all();  // A rank that leaves removes the draft.
}

}  // namespace griffin::cli
