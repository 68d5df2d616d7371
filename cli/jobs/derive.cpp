// griffin derive. Its rows are numbers, so ranks take runs of them in turn.
#include "cli/jobs/derive.h"

#include <algorithm>
#include <vector>

#include "cli/curve/ledger.h"
#include "cli/curve/pipeline.h"
#include "cli/curve/plan.h"
#include "cli/curve/progress.h"
#include "cli/curve/sink.h"
#include "cli/curve/source.h"
#include "cli/curve/work.h"
#include "cli/jobs/old_output.h"
#include "cli/read/masked.h"
#include "cli/read/record.h"
#include "cli/read/text.h"
#include "core/fail.h"
#include "griffin/error.h"

namespace griffin::cli {
namespace {

/// The file's one line that is neither blank nor a comment. It may be a private key, so the copies
/// are wiped, and no message shows it.
ec::ExtendedKey read_xpub(const std::string& path) {
  constexpr std::int64_t kLargestFile = 64 << 10;
  Input input(path);
  Text text(input);
  while (!text.has_ended() && input.position() <= kLargestFile) text.extend(kLargestFile);
  Masked masked;
  const std::string_view lines = masked.assign(text.window(), Spelling::hex);
  std::vector<std::string_view> keys;
  Record record;
  for (std::size_t start = 0; start < lines.size(); start += record.size) {
    record.read(lines.substr(start), kNoSeparator, /*is_final=*/true);
    if (!record.is_ignored()) keys.push_back(masked.original(unwrap(record[0])));
  }
  if (keys.size() != 1 || !text.has_ended()) {
    core::fail(ErrorCode::invalid_data, input.name(),
               "it must hold one extended public key, on one line");
  }
  try {
    return ec::parse_extended_key(keys.front());
  } catch (const Error& error) {
    const std::string_view message = error.what();
    core::throw_error(input.name(), message.substr(message.find(": ") + 2), error.code());
  }
}

/// Derives a run of rows a level at a time, with each ancestor once.
class Deriver {
 public:
  Deriver(const CurveCommand& command, const ec::ExtendedKey& root, Plan& plan)
      : command_(command), root_(root), plan_(plan) {}

  void derive(core::Range rows, SecretBuffer& results) {
    const JobOptions& job = command_.job;
    const Device device = plan_.portion().device;
    Level parents{{0, 1},
                  {root_.key.begin(), root_.key.end()},
                  {root_.chain_code.begin(), root_.chain_code.end()}};
    std::int64_t below = count_paths(job);
    for (const core::Range indices : std::span(job.path).first(job.path.size() - 1)) {
      below /= indices.size();
      Level next{{rows.begin / below, (rows.end - 1) / below + 1}, {}, {}};
      next.keys.resize(next.nodes.size() * kKeySize);
      next.chain_codes.resize(next.nodes.size() * ec::kHashSize);
      derive_level(parents, indices, next.nodes, ec::Format::compressed, next.keys.data(),
                   next.chain_codes.data());
      parents = std::move(next);
    }
    results.reserve(rows.size() * point_size(command_.options.format), device);
    if (!job.taproot)
      return derive_level(parents, job.path.back(), rows, command_.options.format, results.data());

    // With their y, the internal keys need no square root.
    internal_keys_.reserve(rows.size() * kPointSlot, device);
    derive_level(parents, job.path.back(), rows, ec::Format::uncompressed, internal_keys_.data());
    ec::taproot_output_keys(
        {internal_keys_.data(), DType::uint8, {rows.size(), kPointSlot}}, std::nullopt,
        {results.data(), DType::uint8, {rows.size(), ec::kHashSize}}, std::nullopt,
        {status_.data(), DType::uint8, {rows.size()}}, plan_.options());
    check_statuses(rows.size());
  }

  static std::int64_t count_paths(const JobOptions& job) {
    std::int64_t count = 1;
    for (const core::Range indices : job.path) count *= indices.size();
    return count;
  }

 private:
  static constexpr std::int64_t kKeySize = point_size(ec::Format::compressed);

  /// Some successive keys of one depth, numbered among all of that depth.
  struct Level {
    core::Range nodes;
    std::vector<std::uint8_t> keys;
    std::vector<std::uint8_t> chain_codes;
  };

  void derive_level(const Level& parents, core::Range indices, core::Range nodes, ec::Format format,
                    std::uint8_t* keys, std::uint8_t* chain_codes = nullptr) {
    const std::int64_t count = nodes.size();
    const Device device = plan_.portion().device;
    indices_.reserve(count * std::int64_t{sizeof(std::int32_t)}, device);
    status_.reserve(count, device);
    auto* const numbers = reinterpret_cast<std::int32_t*>(indices_.data());
    for (std::int64_t i = 0, place = nodes.begin % indices.size(); i < count; ++i) {
      numbers[i] = static_cast<std::int32_t>(indices.begin + place);
      if (++place == indices.size()) place = 0;
    }
    const auto for_each_child = [&](const std::vector<std::uint8_t>& values, std::int64_t width,
                                    std::vector<std::uint8_t>& repeated) -> ConstTensorView {
      if (parents.nodes.size() == 1) return {values.data(), DType::uint8, {width}};
      repeated.resize(count * width);
      for (std::int64_t i = 0; i < count; ++i) {
        const std::int64_t parent = (nodes.begin + i) / indices.size() - parents.nodes.begin;
        std::copy_n(&values[parent * width], width, &repeated[i * width]);
      }
      return {repeated.data(), DType::uint8, {count, width}};
    };
    std::optional<TensorView> codes;
    if (chain_codes != nullptr)
      codes.emplace(chain_codes, DType::uint8, Dims{count, ec::kHashSize});
    ec::Options options = plan_.options();
    options.format = format;
    ec::derive_children(for_each_child(parents.keys, kKeySize, parent_keys_),
                        for_each_child(parents.chain_codes, ec::kHashSize, parent_codes_),
                        {numbers, DType::int32, {count}},
                        {keys, DType::uint8, {count, point_size(format)}}, codes,
                        {status_.data(), DType::uint8, {count}}, options);
    check_statuses(count);
  }

  /// A hash that is out of range has a chance of 2^-127.
  void check_statuses(std::int64_t count) const {
    const std::uint8_t worst = *std::max_element(status_.data(), status_.data() + count);
    if (worst != 0) core::fail("--path", "a child is invalid: {}", to_string(ec::Status{worst}));
  }

  const CurveCommand& command_;
  ec::ExtendedKey root_;
  Plan& plan_;
  SecretBuffer indices_, status_, internal_keys_;
  std::vector<std::uint8_t> parent_keys_, parent_codes_;
};

struct Run {
  core::Range rows;
  Batch batch;
  SecretBuffer results;
};

}  // namespace

Summary derive(const CurveCommand& command, const Ranks& ranks, Stages& stages) {
  const Progress::Clock::time_point start = Progress::Clock::now();
  measure_inputs(command.inputs, ranks);
  protect_inputs(command);
  const ec::ExtendedKey root = read_xpub(command.inputs.front());
  if (command.job.path_is_from_master && root.depth != 0) {
    core::fail("--path",
               "it starts at m, but the extended key is at depth {}; give only the part below it",
               root.depth);
  }
  const Seat& seat = ranks.seat();
  const std::int64_t total = Deriver::count_paths(command.job);
  const std::int64_t share = core::ceil_div(total, seat.ranks);
  Plan plan(command, seat, stages);
  Sink sink(command, ranks, stages, 0,
            std::string(root.key.begin(), root.key.end())
                .append(root.chain_code.begin(), root.chain_code.end()));
  plan.update(share, 1);
  const std::int64_t length = std::ranges::min(ranks.gather(std::min(plan.portion().lines, share)));

  Deriver deriver(command, root, plan);
  Formatter formatter(command);
  Ledger ledger(ranks);
  {
    Progress progress(sink.hides_progress(), start);
    std::int64_t next = seat.rank * length;
    const auto take_run = [&](Run& run) {
      run.rows = {std::min(next, total), std::min(next + length, total)};
      run.batch.lines.assign(run.rows.size(), Line::row);
      return (next += seat.ranks * length) < total;
    };
    const auto write = [&](Run& run) {
      const Formatted formatted =
          timed(stages.format, [&] { return formatter.format(run.batch, run.results); });
      sink.write(ledger.enter(formatted.tally, true).bytes, formatted.text);
      progress.show(run.rows.end, static_cast<double>(run.rows.end) / static_cast<double>(total));
    };
    Pipeline<Run>::run({.produce = take_run,
                        .transform =
                            [&](Run& run) {
                              if (run.rows.size() > 0) deriver.derive(run.rows, run.results);
                            },
                        .consume = write,
                        .interrupt = [] {}});
    ledger.close();
  }
  sink.commit();
  return {plan.describe(), total, kSuccess};
}

}  // namespace griffin::cli
