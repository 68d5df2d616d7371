#include "cli/jobs/table_reader.h"

#include <algorithm>
#include <deque>

#include "cli/jobs/table_parser.h"
#include "cli/messages.h"
#include "cli/read/formats.h"
#include "cli/read/text.h"
#include "cli/simd.h"
#include "core/cpu.h"

namespace griffin::cli {
namespace {

/// How far a header, or a row to end a rank's part at, is looked for.
constexpr std::size_t kSearchSize = 2 * kLongestLine;

/// Where the rows that have the same first field as `row` begin, or with a step of 1 end.
std::int64_t edge_of_group(const TableBatch& batch, std::int64_t row, int step) {
  const Field& first = batch.fields[0];
  std::int64_t next = row;
  while (next >= 0 && next < batch.rows() && std::ranges::equal(first[next], first[row]))
    next += step;
  return step < 0 ? next + 1 : next;
}

class TableReader : public Reader {
 public:
  TableReader(Input& input, const TableSpec& spec)
      : Reader(input, spec.options), spec_(spec), text_(input) {
    for (std::int64_t step = kSampleSize; !settle_layout();
         step = std::min<std::int64_t>(2 * step, kSearchSize)) {
      text_.extend(step);
    }
    preamble_.lines = simd::count_line_endings(text_.lines().substr(0, layout_.preamble_size));
    text_.drop(layout_.preamble_size);
    preamble_.size = text_.position();
    preamble_.row_size = static_cast<std::int64_t>(layout_.row_size);
    if (layout_.titles > 0)
      preamble_.note = "skipped " + counted(layout_.titles, "line") + " above the header";
    needs_text_ = input.size().has_value();
  }

  // Inlined on speculation where another reader gets a plain Batch, the cast draws GCC's warning.
  [[gnu::noinline]] void read(Batch& given, const Portion& portion) override {
    auto& batch = static_cast<TableBatch&>(given);
    if (std::exchange(needs_text_, true)) text_.extend(portion.bytes);
    if (!parse_in_pieces(batch, pieces_for(portion))) {
      has_rows_that_run_on_ = true;
      parse_in_pieces(batch, 1);
    }
    batch.is_last = text_.has_ended();
    if (batch.is_last && text_.is_cut_off() && !batch.refusal) {
      batch.refusal = {batch.size(), "the UTF-16 text ends within a character; it may be cut off"};
    }
    // The last group may go on, so it waits for the next batch.
    if (spec_.has_groups && !batch.is_last && !batch.refusal && batch.rows() > 0) {
      const std::int64_t row = edge_of_group(batch, batch.rows() - 1, -1);
      parsed_size_ = row_starts_[row];
      truncate(batch, batch.row_lines[row], row);
    }
    text_.drop(parsed_size_);
  }

  void select(core::Range bytes) override {
    const core::Range rows{find_boundary(bytes.begin), find_boundary(bytes.end)};
    if (rows.size() < 0)
      core::fail(input_.name(), "its quoted line breaks keep ranks from sharing it");
    text_.select(rows);
    needs_text_ = true;
  }

 private:
  /// Returns false if it needs more text.
  bool settle_layout() {
    if (const auto format = identify_format(text_.window(), true)) {
      core::fail(ErrorCode::unsupported, input_.name(), "it is {}", *format);
    }
    Masked masked;
    const std::string_view lines = masked.assign(text_.lines(), Spelling::hex);
    try {
      const bool is_final = text_.has_ended() || lines.size() > kSearchSize;
      const std::optional<TableLayout> layout = find_table_layout(lines, is_final, spec_);
      if (layout && layout->columns.empty() && !text_.has_ended())
        throw Refusal{0, "no row follows within 2 MB"};
      layout_ = layout.value_or(TableLayout{});
      return layout.has_value();
    } catch (const Refusal& refusal) {
      fail_at(input_, options_, refusal);
    }
  }

  [[nodiscard]] int pieces_for(const Portion& portion) const {
    if (has_rows_that_run_on_) return 1;
    return core::workers_for(std::ssize(text_.lines()), static_cast<std::int64_t>(portion.piece),
                             core::cpu_threads());
  }

  /// Each piece is some whole lines, for a thread. Returns false if one was cut within a quoted
  /// cell.
  bool parse_in_pieces(TableBatch& batch, int pieces) {
    clear(batch);
    row_starts_.clear();
    const std::string_view lines = text_.lines();
    parsed_size_ = lines.size();
    if (layout_.columns.empty()) return true;  // The file has only blank lines and comments.
    std::vector<std::size_t> cuts{0};
    for (int i = 1; i <= pieces; ++i) cuts.push_back(end_of_line(lines, lines.size() * i / pieces));
    while (std::ssize(parsers_) < pieces) parsers_.emplace_back();
    core::run_workers(pieces, [&](int i) {
      parsers_[i].parse(lines.substr(cuts[i], cuts[i + 1] - cuts[i]),
                        text_.has_ended() && cuts[i + 1] == lines.size(), spec_, layout_);
    });
    for (int i = 0; i < pieces && !batch.refusal; ++i) {
      parsers_[i].append_to(batch);
      for (const std::size_t start : parsers_[i].row_starts())
        row_starts_.push_back(cuts[i] + start);
      parsed_size_ = cuts[i] + parsers_[i].parsed_size();
      if (parsed_size_ < cuts[i + 1] && i + 1 < pieces && !batch.refusal) return false;
    }
    return true;
  }

  /// The start of the second row or group that begins after `position`. The first may be the end of
  /// one that began before. If no row is near, any line's start is taken.
  std::int64_t find_boundary(std::int64_t position) {
    if (position <= preamble_.size || position >= *input_.size() || layout_.columns.empty()) {
      return std::clamp(position, preamble_.size, *input_.size());
    }
    TableSpec lenient = spec_;
    lenient.options.marks_invalid = true;
    TableParser parser;
    text_.select({position, *input_.size()});
    for (std::int64_t step = kSampleSize;; step *= 2) {
      text_.extend(step);
      const std::string_view lines = text_.lines();
      // Within a quoted cell, its closing quote may seem to open one.
      std::size_t start = end_of_line(lines, 0);
      for (;; start = end_of_line(lines, start + parser.parsed_size())) {
        parser.parse(lines.substr(start), text_.has_ended(), lenient, layout_);
        if (!parser.rows().refusal || parser.rows().rows() > 0) break;
      }
      const TableBatch& rows = parser.rows();
      const std::int64_t second =
          spec_.has_groups && rows.rows() > 0 ? edge_of_group(rows, 0, 1) : 1;
      const bool gives_up = rows.refusal || (rows.rows() == 0 && lines.size() > kSearchSize);
      if (second < rows.rows() || gives_up) {
        text_.drop(start +
                   (second < rows.rows() ? parser.row_starts()[second] : parser.parsed_size()));
        return text_.position();
      }
      if (text_.has_ended()) return *input_.size();
    }
  }

  const TableSpec& spec_;
  Text text_;
  TableLayout layout_;
  std::deque<TableParser> parsers_;
  std::vector<std::size_t> row_starts_;
  std::size_t parsed_size_ = 0;
  bool needs_text_ = false;  ///< A pipe's first rows are answered before more are waited for.
  bool has_rows_that_run_on_ = false;
};

}  // namespace

std::unique_ptr<Reader> open_table(Input& input, const TableSpec& spec) {
  return std::make_unique<TableReader>(input, spec);
}

}  // namespace griffin::cli
