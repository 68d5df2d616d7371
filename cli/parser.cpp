#include "cli/parser.h"

#include <cstring>

#include "cli/explain.h"
#include "cli/lines.h"
#include "core/cpu.h"
#include "core/partition.h"

namespace griffin::cli {
namespace {

/// Less text than this is parsed sooner than a thread wakes.
constexpr std::int64_t kLeastBytesAThread = 128 << 10;

}  // namespace

/// One thread's lines. It can't know how many rows come before them, so it writes from the latest
/// place that they could start, and counts lines from its own first.
struct Parser::Share {
  std::string_view text;
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  std::int64_t lines = 0;
  std::optional<std::string> cause{};  ///< Why the last of the lines was refused.
};

const Batch& Parser::parse(std::string_view block, Device device) {
  const int workers = core::workers_for(std::ssize(block), kLeastBytesAThread, core::cpu_threads());
  // Each share has a spare slot, for a row that lacks its line ending or is refused half decoded.
  const std::int64_t slots = std::ssize(block) / least_row_size(columns_) + workers;
  if (columns_.point) batch_.points.reserve(slots * kPointSlot, device);
  if (columns_.scalar) batch_.scalars.reserve(slots * ec::kScalarSize, device);
  batch_.lines.resize(slots);

  std::vector<Share> shares;
  std::size_t begin = 0;
  for (int worker = 0; worker < workers; ++worker) {
    const std::size_t end =
        end_of_line(block, core::share_of(std::ssize(block), workers, worker).end);
    const auto most_rows_before = static_cast<std::int64_t>(begin) / least_row_size(columns_);
    shares.push_back({block.substr(begin, end - begin), most_rows_before + worker});
    begin = end;
  }
  core::run_workers(workers, [&](int worker) { parse_share(shares[worker]); });

  batch_.rows = 0;
  for (const Share& share : shares) {
    if (!batch_.refusal) append(share);
  }
  return batch_;
}

void Parser::parse_share(Share& share) {
  // Counted apart from the share, whose cache line other threads write too.
  std::int64_t row = share.first_row;
  std::int64_t line_count = 0;
  for (Lines lines(share.text); !lines.done();) {
    const std::string_view line = lines.next();
    const std::string_view text = row_of(line);
    ++line_count;
    const bool too_long = line.size() > kLongestLine;
    if (text.empty() && !too_long) continue;
    if (too_long || !parse_row(text, columns_, point(row), scalar(row))) {
      share.cause = explain_line(line, columns_, scalar_name_);
      break;
    }
    batch_.lines[row++] = line_count;
  }
  share.rows = row - share.first_row;
  share.lines = line_count;
}

void Parser::append(const Share& share) {
  const std::int64_t from = share.first_row;
  const std::int64_t to = batch_.rows;
  if (from != to) {
    if (columns_.point) std::memmove(point(to), point(from), share.rows * kPointSlot);
    if (columns_.scalar) std::memmove(scalar(to), scalar(from), share.rows * ec::kScalarSize);
  }
  for (std::int64_t row = 0; row < share.rows; ++row) {
    batch_.lines[to + row] = lines_seen_ + batch_.lines[from + row];
  }
  batch_.rows += share.rows;
  lines_seen_ += share.lines;
  if (share.cause) batch_.refusal = {lines_seen_, *share.cause};
}

std::uint8_t* Parser::point(std::int64_t row) {
  return columns_.point ? batch_.points.data() + row * kPointSlot : nullptr;
}

std::uint8_t* Parser::scalar(std::int64_t row) {
  return columns_.scalar ? batch_.scalars.data() + row * ec::kScalarSize : nullptr;
}

}  // namespace griffin::cli
