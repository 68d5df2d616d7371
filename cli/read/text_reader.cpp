#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "cli/messages.h"
#include "cli/read/parser.h"
#include "cli/read/reader.h"
#include "cli/read/row.h"
#include "cli/read/text.h"
#include "cli/simd.h"
#include "core/fail.h"

namespace griffin::cli {
namespace {

/// How far the first row is looked for, after leading comments and blank lines. It
/// holds the longest line, so that it always holds one.
constexpr std::size_t kHeadSize = 2 * kLongestLine;

/// A few keys should not pay for wiping a large buffer.
constexpr std::int64_t kFirstRead = 16 << 10;

std::string describe_preamble(const Layout& layout, std::int64_t lines) {
  std::string skipped = layout.titles > 0 ? counted(layout.titles, "title row") : "";
  if (layout.has_header) skipped += layout.titles > 0 ? " and 1 header row" : "1 header row";
  if (layout.has_underline) skipped += " with its underline";
  if (layout.is_header_in_doubt && !layout.has_underline) {
    skipped += fmt::format("; line {} was taken as the header, though it names no key", lines);
  }
  return skipped.empty() ? "" : "skipped " + skipped;
}

class TextReader : public Reader {
 public:
  TextReader(Input& input, const ReadOptions& options, const Portion& portion)
      : input_(input), options_(options), text_(input), needs_text_(input.size().has_value()) {
    try {
      for (std::int64_t step = kFirstRead; !settle_layout(); step *= 2) {
        step = std::min(step, std::min<std::int64_t>(portion.bytes, kHeadSize));
        text_.extend(step);
      }
    } catch (const LayoutError& error) {
      skip(error.position);
      core::throw_error(name_line(input, options, preamble_.lines), error.cause);
    }
    skip(layout_.preamble_size);
    preamble_.size = text_.position();
    preamble_.row_size = std::max<std::int64_t>(static_cast<std::int64_t>(layout_.row_size), 1);
    preamble_.note = describe_preamble(layout_, preamble_.lines);
  }

  [[nodiscard]] const Preamble& preamble() const override { return preamble_; }

  void read(Batch& batch, const Portion& portion) override {
    if (needs_text_) text_.extend(portion.bytes);
    const std::string_view lines = text_.lines();
    batch.first_invalid = batch.first_risky_id = batch.refusal = std::nullopt;
    const Parsed parsed = parse_lines(lines, text_.has_ended(), layout_, options_, portion, batch);
    text_.drop(parsed.size);
    needs_text_ = !parsed.is_full;
    batch.is_last = text_.has_ended() && !parsed.is_full;
    if (batch.is_last && text_.is_cut_off() && !batch.refusal) {
      batch.refusal = {batch.size(), "the UTF-16 text ends within a character; it may be cut off"};
    }
  }

  void select(core::Range bytes) override {
    const core::Range rows{find_boundary(bytes.begin), find_boundary(bytes.end)};
    if (rows.size() < 0)
      core::fail(input_.name(), "its quoted line breaks keep ranks from sharing it");
    text_.select(rows);
    needs_text_ = true;
  }

  [[nodiscard]] std::int64_t batch_size(const Portion& portion) const override {
    return portion.bytes;
  }

 private:
  void skip(std::size_t size) {
    preamble_.lines += simd::count_line_endings(text_.lines().substr(0, size));
    text_.drop(size);
  }

  /// Returns false if it needs more text.
  bool settle_layout() {
    std::string_view lines = text_.lines();
    Record record;
    // The last comment stays, as it may name the column.
    std::optional<std::string_view> from_comment;
    for (; !lines.empty(); lines.remove_prefix(record.size)) {
      record.read(lines, kNoSeparator, /*is_final=*/true);
      if (record.form == Record::Form::comment) from_comment = lines;
      if (!record.is_ignored() || is_row_like(record)) break;
    }
    lines = from_comment.value_or(lines);
    skip(text_.lines().size() - lines.size());

    const bool is_cut = lines.size() > kHeadSize;
    if (is_cut) lines = lines.substr(0, end_of_line(lines, kHeadSize));
    const std::optional<Layout> layout = find_layout(lines, is_cut || text_.has_ended(), options_);
    if (!layout) return false;
    if (!layout->point && !layout->scalar && is_cut) {  // It saw no row.
      skip(layout->preamble_size);
      return settle_layout();
    }
    layout_ = *layout;
    return true;
  }

  /// A comment with columns could be the header, or a row that must be counted.
  static bool is_row_like(const Record& comment) {
    return comment.form == Record::Form::comment &&
           (comment.text.find_first_of(",;\t") != std::string_view::npos ||
            comment.is_overflow_mark());
  }

  /// A place from `position` on where a row ends. A line may start within a quoted cell, but not
  /// after a valid row, since a cell that runs over lines holds no key. If no valid row is near,
  /// any line's end is taken: a part that then ends within quotes is refused.
  std::int64_t find_boundary(std::int64_t position) {
    if (position <= preamble_.size || position >= *input_.size())
      return std::clamp(position, preamble_.size, *input_.size());
    text_.select({position, *input_.size()});
    std::string_view lines;
    std::optional<std::size_t> end;
    for (std::int64_t step = 4096; !end; step *= 2) {
      text_.extend(step);
      lines = text_.lines();
      end = find_end_of_row(lines);
      if (text_.has_ended() && end.value_or(lines.size()) == lines.size()) return *input_.size();
      if (!end && lines.size() > kHeadSize) end = end_of_line(lines, 0);
    }
    text_.drop(*end);
    return text_.position();
  }

  [[nodiscard]] std::optional<std::size_t> find_end_of_row(std::string_view lines) const {
    if (layout_.separator == kNoSeparator && !lines.empty()) return end_of_line(lines, 0);
    std::array<std::uint8_t, kPointSlot + ec::kScalarSize> values;
    std::optional<std::size_t> end;
    Record record;
    for (std::size_t start = 0; !end && (start = end_of_line(lines, start)) < lines.size();) {
      record.read(lines.substr(start), layout_.separator, text_.has_ended());
      if (record.form == Record::Form::cells &&
          parse_row(record, layout_, options_.spelling, values.data(),
                    values.data() + kPointSlot)) {
        end = start + record.size;
      }
    }
    core::wipe(values.data(), values.size());
    return end;
  }

  Input& input_;
  ReadOptions options_;
  Text text_;
  Layout layout_;
  Preamble preamble_;
  bool needs_text_;  ///< A pipe's first rows are answered before more are waited for.
};

}  // namespace

std::unique_ptr<Reader> open_text(Input& input, const ReadOptions& options,
                                  const Portion& portion) {
  return std::make_unique<TextReader>(input, options, portion);
}

}  // namespace griffin::cli
