#include "cli/read/formats.h"
#include "cli/read/parser.h"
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
    const std::int64_t most = std::clamp<std::int64_t>(portion.bytes, kScalarDigits, kHeadSize);
    for (std::int64_t step = kFirstRead; !settle_layout(); step = std::min(2 * step, most))
      text_.extend(std::min(step, most));
    preamble_.size = text_.position();
    preamble_.row_size = std::max<std::int64_t>(layout_.row_size, 1);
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
    needs_text_ = parse_lines(text_, layout_, portion, batch);
    batch.is_last = text_.has_ended() && needs_text_;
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
    lines = masked_.assign(lines, options_.spelling);
    try {
      const auto layout = find_layout(lines, is_cut || text_.has_ended(), options_);
      if (!layout) return false;
      layout_ = *layout;
    } catch (const LayoutError& error) {
      skip(error.line.data() - lines.data());
      fail_at(input_, options_, {preamble_.lines, error.cause});
    }
    skip(layout_.preamble_size);
    return layout_.row_size > 0 || !is_cut || settle_layout();  // A row may be yet to come.
  }

  /// A place from `position` on where a row ends. A line may start within a quoted cell, but not
  /// after a well-formed row, since a cell that runs over lines holds no key. If no such row is
  /// near, any line's end is taken: a part that then ends within quotes is refused.
  std::int64_t find_boundary(std::int64_t position) {
    if (position <= preamble_.size || position >= *input_.size())
      return std::clamp(position, preamble_.size, *input_.size());
    text_.select({position, *input_.size()});
    for (std::int64_t step = 4096;; step *= 2) {
      text_.extend(step);
      const std::string_view lines = text_.lines();
      const std::size_t first = end_of_line(lines, 0);
      const std::size_t end = first + end_of_row(lines.substr(first));
      if (end < lines.size() || (lines.size() > kHeadSize && !text_.has_ended())) {
        text_.drop(end < lines.size() ? end : first);
        return text_.position();
      }
      if (text_.has_ended()) return *input_.size();
    }
  }

  /// Of the first well-formed one, or else of the lines.
  std::size_t end_of_row(std::string_view lines) {
    lines = masked_.assign(lines, options_.spelling);
    Record record;
    for (std::size_t start = 0; start < lines.size(); start = end_of_line(lines, start)) {
      record.read(lines.substr(start), layout_.separator, text_.has_ended());
      if (record.form == Record::Form::cells && layout_.is_well_formed(record))
        return start + record.size;
    }
    return lines.size();
  }

  Text text_;
  Masked masked_;
  Layout layout_;
  bool needs_text_;  ///< A pipe's first rows are answered before more are waited for.
};

}  // namespace

std::unique_ptr<Reader> open_reader(Input& input, const ReadOptions& options,
                                    const Portion& portion) {
  if (options.spelling == Spelling::bin) return open_binary(input, options);
  return std::make_unique<TextReader>(input, options, portion);
}

}  // namespace griffin::cli
