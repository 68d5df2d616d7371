// The text is cut into pieces at line endings, and the lines of each are counted. That gives every
// line its slot in the batch, so the pieces can then be parsed side by side.
#include "cli/read/parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "cli/read/explain.h"
#include "cli/read/looks.h"
#include "cli/read/row.h"
#include "cli/shares.h"
#include "cli/simd.h"

namespace griffin::cli {
namespace {

using Form = Record::Form;

constexpr std::int64_t kLeastPiecesAThread = 2;

struct Piece {
  std::string_view text;  ///< What is yet to be parsed.
  std::int64_t line = 0;  ///< The slot of its first line.
  std::int64_t lines = 0;
  std::optional<Refusal> first_invalid{};
  std::optional<Refusal> first_risky_id{};
  std::optional<Refusal> refusal{};
  bool doubts_layout = false;  ///< Whether the refusal puts the rows before it in doubt too.
};

std::vector<Piece> cut(std::string_view text, const Portion& portion) {
  std::vector<Piece> pieces;
  while (!text.empty()) {
    pieces.push_back({text.substr(0, end_of_line(text, portion.piece))});
    text.remove_prefix(pieces.back().text.size());
  }
  for_each_share(std::ssize(pieces), kLeastPiecesAThread, [&](core::Range share) {
    for (std::int64_t i = share.begin; i < share.end; ++i) {
      const std::string_view lines = pieces[i].text;
      const bool has_ending = lines.ends_with('\n') || lines.ends_with('\r');
      pieces[i].lines = simd::count_line_endings(lines) + (has_ending ? 0 : 1);
    }
  });
  return pieces;
}

class PieceParser {
 public:
  PieceParser(std::string_view text, bool is_final, const Layout& layout,
              const ReadOptions& options, const Portion& portion, Batch& batch)
      : text_(text),
        is_final_(is_final),
        layout_(layout),
        options_(options),
        batch_(batch),
        has_fast_path_(portion.uses_fast_path && layout.fewest_columns == 1 && !layout.point &&
                       !layout.kept && layout.separator == kNoSeparator &&
                       options.spelling != Spelling::dec) {}

  /// Stops at a refusal, or at a row that runs on into the next piece.
  void parse(Piece& piece) {
    const bool is_final = is_final_ && piece.text.end() == text_.end();
    while (!piece.text.empty()) {
      if (has_fast_path_) {
        const std::int64_t rows = simd::decode_scalar_lines(piece.text, batch_.scalar(piece.line));
        std::fill_n(batch_.lines.begin() + piece.line, rows, Line::row);
        piece.line += rows;
        if (piece.text.empty()) return;
      }
      record_.read(piece.text, layout_.separator, is_final);
      if (record_.form == Form::unfinished) return;
      const Line kind = classify(piece);
      if (piece.refusal) return;
      batch_.lines[piece.line] = kind;
      std::fill_n(batch_.lines.begin() + piece.line + 1, record_.lines - 1, Line::skipped);
      piece.line += record_.lines;
      piece.text.remove_prefix(record_.size);
    }
  }

 private:
  Line classify(Piece& piece) {
    switch (record_.form) {
      case Form::cells:
        return take_row(piece);
      case Form::comment:
        return is_commented_row(piece.line) ? Line::commented_row : Line::skipped;
      case Form::too_long:
        piece.refusal = {piece.line, "the line is longer than 1 MB"};
        break;
      case Form::open_quote:
        piece.refusal = {piece.line,
                         "a quote is not closed, or its cell runs over lines that hold a key"};
        break;
      default:
        break;
    }
    return Line::skipped;
  }

  bool decode(std::int64_t line) {
    return parse_row(record_, layout_, options_.spelling,
                     layout_.point ? batch_.point(line) : nullptr,
                     layout_.scalar ? batch_.scalar(line) : nullptr);
  }

  bool is_commented_row(std::int64_t line) {
    if (layout_.separator == kNoSeparator) return record_.is_overflow_mark();
    const std::string_view comment = trim(record_.text);
    record_.split_comment(layout_.separator);
    if (comment.starts_with("# ") && !layout_.holds_value(0)) return decode(line);
    const bool is_prose = comment.starts_with("# ") && !holds_key_digits(comment);
    return !is_prose && record_.cells.size() > 1 && has_width_of(record_, layout_);
  }

  void check_id(Piece& piece) const {
    const std::size_t kept = *layout_.kept;
    if (piece.first_risky_id || !layout_.scalar || layout_.holds_value(kept) ||
        risk_of(record_[kept]) != Risk::whole_key)
      return;
    piece.first_risky_id = {piece.line,
                            fmt::format("--keep-column copies {}, which here could be a {}",
                                        layout_.name_column(kept), options_.scalar_name)};
  }

  Line take_row(Piece& piece) {
    const bool is_valid = decode(piece.line);
    if (is_valid) {
      if (std::optional<std::string> objection = find_objection(record_, layout_, options_)) {
        piece.refusal = {piece.line, std::move(*objection)};
        piece.doubts_layout = true;
      }
    } else if (!piece.first_invalid) {
      (options_.marks_invalid ? piece.first_invalid : piece.refusal) =
          Refusal{piece.line, explain_row(record_, layout_, options_)};
    }
    if (layout_.kept && is_valid && !piece.refusal) check_id(piece);
    if (layout_.kept) keep(id_of(record_, is_valid, layout_, options_.spelling), piece.line);
    return is_valid ? Line::row : Line::invalid;
  }

  /// An ID goes to the same place as it has in the text, which no other thread uses.
  void keep(Cell id, std::int64_t line) {
    const auto offset = static_cast<std::uint32_t>(record_.text.data() - text_.data());
    char* const copy = batch_.id_text.text() + offset;
    std::uint32_t size = 0;
    for (std::size_t i = 0; i < id.text.size(); ++i) {
      copy[size++] = id.text[i];
      if (id.is_quoted && id.text[i] == '"') ++i;
    }
    batch_.id_places[line] = {offset, size};
  }

  std::string_view text_;
  bool is_final_;
  const Layout& layout_;
  const ReadOptions& options_;
  Batch& batch_;
  bool has_fast_path_;
  Record record_;
};

}  // namespace

Parsed parse_lines(std::string_view lines, bool is_final, const Layout& layout,
                   const ReadOptions& options, const Portion& portion, Batch& batch) {
  std::vector<Piece> pieces = cut(lines, portion);
  std::int64_t slots = 0;
  std::size_t taken = 0;
  for (; taken < pieces.size() && slots < portion.lines + portion.lines / 32; ++taken) {
    pieces[taken].line = std::exchange(slots, slots + pieces[taken].lines);
  }
  Parsed parsed{.is_full = taken < pieces.size()};
  pieces.resize(taken);

  batch.lines.resize(slots);
  if (layout.point) batch.points.reserve(slots * kPointSlot);
  if (layout.scalar) batch.scalars.reserve(slots * ec::kScalarSize, portion.device);
  if (layout.kept) {
    batch.id_text.reserve(std::ssize(lines));
    batch.id_places.resize(slots);
  }
  const auto make_parser = [&] {
    return PieceParser(lines, is_final, layout, options, portion, batch);
  };
  for_each_share(std::ssize(pieces), kLeastPiecesAThread, [&](core::Range share) {
    PieceParser parser = make_parser();
    for (std::int64_t i = share.begin; i < share.end; ++i) parser.parse(pieces[i]);
  });

  for (std::size_t i = 0; i < pieces.size(); ++i) {
    Piece& piece = pieces[i];
    // It started within a quoted cell, so what it made of its text is void.
    if (i > 0 && !pieces[i - 1].text.empty()) {
      piece = {{pieces[i - 1].text.begin(), piece.text.end()}, pieces[i - 1].line};
      make_parser().parse(piece);
    }
    if (!batch.first_invalid) batch.first_invalid = piece.first_invalid;
    if (!batch.first_risky_id) batch.first_risky_id = piece.first_risky_id;
    parsed.size = piece.text.begin() - lines.begin();
    slots = piece.doubts_layout ? 0 : piece.line;
    batch.refusal = piece.refusal;
    if (batch.refusal) break;
  }
  batch.lines.resize(slots);
  return parsed;
}

}  // namespace griffin::cli
