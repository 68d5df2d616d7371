#include "cli/read/formats.h"
#include "cli/read/parser.h"
#include "cli/read/row.h"
#include "cli/read/text.h"
#include "cli/simd.h"

namespace griffin::cli {
namespace {

/// How far the first row is looked for, after leading comments and blank lines: two whole lines.
constexpr std::size_t kHeadSize = 2 * kLongestLine;

/// A few keys should not pay for wiping a large buffer.
constexpr std::int64_t kFirstRead = 16 << 10;

class TextReader : public Reader {
 public:
  TextReader(Input& input, const ReadOptions& options, const Portion& portion)
      : Reader(input, options), text_(input), needs_text_(input.size().has_value()) {
    try {
      const std::int64_t most = std::clamp<std::int64_t>(portion.bytes, kScalarDigits, kHeadSize);
      for (std::int64_t step = kFirstRead; !settle_layout(); step = std::min(2 * step, most))
        text_.extend(std::min(step, most));
    } catch (const LayoutError& error) {
      skip(error.line.data() - head_.data());
      fail_at(input, options, {preamble_.lines, error.cause});
    }
    skip(layout_.preamble_size);
    preamble_.size = text_.position();
    preamble_.row_size = std::max<std::int64_t>(static_cast<std::int64_t>(layout_.row_size), 1);
    preamble_.note = layout_.note;
    if (layout_.is_header_in_doubt) {
      preamble_.note += fmt::format(
          "; line {} was taken as the header, though it names no key. "
          "If it is a row, say --no-header",
          preamble_.lines);
    }
  }

  void read(Batch& batch, const Portion& portion) override {
    if (needs_text_) text_.extend(portion.bytes);
    const std::string_view lines = text_.lines();
    batch.first_invalid = batch.first_risky_id = batch.refusal = std::nullopt;
    const Parsed parsed = parse_lines(lines, text_.has_ended(), layout_, options_, portion, batch);
    text_.drop(parsed.size);
    needs_text_ = !parsed.is_full;
    batch.is_last = text_.has_ended() && !parsed.is_full;
    if (batch.is_last && text_.is_cut_off() && !batch.refusal)
      batch.refusal = {batch.size(), "the UTF-16 text ends within a character; it may be cut off"};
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
    if (const auto format = identify_format(text_.window(), true); format && preamble_.lines == 0)
      core::fail(ErrorCode::unsupported, input_.name(), "it is {}", *format);
    std::string_view lines = text_.lines();
    const bool is_cut = lines.size() > kHeadSize;
    if (is_cut) lines = lines.substr(0, end_of_line(lines, kHeadSize));
    head_ = masked_.assign(lines, options_.spelling);
    const std::optional<Layout> layout = find_layout(head_, is_cut || text_.has_ended(), options_);
    if (!layout) return false;
    if (!layout->point && !layout->scalar && is_cut) {  // It saw no row.
      skip(layout->preamble_size);
      return settle_layout();
    }
    layout_ = *layout;
    return true;
  }

  /// A place from `position` on where a row ends. A line may start within a quoted cell, but not
  /// after a well-formed row, since a cell that runs over lines holds no key. If no such row is
  /// near, any line's end is taken: a part that then ends within quotes is refused.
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

  std::optional<std::size_t> find_end_of_row(std::string_view lines) {
    const std::size_t first = end_of_line(lines, 0);
    if (layout_.separator == kNoSeparator && !lines.empty()) return first;
    const std::string_view rest = masked_.assign(lines.substr(first), options_.spelling);
    Record record;
    for (std::size_t start = 0; start < rest.size(); start = end_of_line(rest, start)) {
      record.read(rest.substr(start), layout_.separator, text_.has_ended());
      if (record.form == Record::Form::cells && is_well_formed(record, layout_, options_.spelling))
        return first + start + record.size;
    }
    return std::nullopt;
  }

  Text text_;
  Masked masked_;
  std::string_view head_;  ///< The masked text that the layout is found in.
  Layout layout_;
  bool needs_text_;  ///< A pipe's first rows are answered before more are waited for.
};

}  // namespace

std::unique_ptr<Reader> open_text(Input& input, const ReadOptions& options,
                                  const Portion& portion) {
  return std::make_unique<TextReader>(input, options, portion);
}

}  // namespace griffin::cli
