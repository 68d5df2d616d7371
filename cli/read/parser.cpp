// The text is cut into pieces at line endings, and the lines of each are counted. That gives every
// line its slot in the batch, so the pieces can then be parsed side by side.
#include "cli/read/parser.h"

#include <fmt/core.h>

#include "cli/shares.h"
#include "cli/simd.h"

namespace griffin::cli {
namespace {

using Form = Record::Form;

constexpr std::int64_t kLeastPiecesAThread = 2;

struct Piece {
  std::string_view text;  ///< What is yet to be parsed.
  std::int64_t line = 0;  ///< The slot of its first line.
  std::int64_t end = 0;   ///< The slot after its last line. Later ones are another thread's.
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
      const bool has_ending = simd::find_line_ending(lines, lines.size() - 1) < lines.size();
      pieces[i].end = simd::count_line_endings(lines) + (has_ending ? 0 : 1);
    }
  });
  return pieces;
}

struct PieceParser {
  std::string_view lines;
  bool is_final;
  const Layout& layout;
  const Portion& portion;
  Batch& batch;
  bool has_fast_path = portion.uses_fast_path && layout.fewest_columns == 1 && !layout.has_point &&
                       !layout.kept && layout.separator == kNoSeparator &&
                       layout.spelling != Spelling::dec;
  Masked masked{};
  Record record{};

  /// Stops at a refusal, or at a row that runs on into the next piece.
  void parse(Piece& piece) {
    const bool is_last = is_final && piece.text.end() == lines.end();
    std::string_view text;  // Masked, to the end of the piece. Plain lines need none.
    while (!piece.text.empty()) {
      if (has_fast_path) {
        const std::span slots(batch.scalar(piece.line), batch.scalar(piece.end));
        const std::int64_t rows = simd::decode_scalar_lines(piece.text, slots);
        std::fill_n(batch.lines.begin() + piece.line, rows, Line::row);
        piece.line += rows;
        if (piece.text.empty()) return;
      }
      if (text.empty()) text = masked.assign(piece.text, layout.spelling);
      record.read(text.substr(text.size() - piece.text.size()), layout.separator, is_last);
      if (record.form == Form::unfinished) return;
      const Line kind = classify(piece);
      if (piece.refusal) return;
      batch.lines[piece.line] = kind;
      std::fill_n(batch.lines.begin() + piece.line + 1, record.lines - 1, Line::skipped);
      piece.line += record.lines;
      piece.text.remove_prefix(record.size);
    }
  }

  Line classify(Piece& piece) {
    if (record.form == Form::blank) return Line::empty;
    if (record.form == Form::cells) return take_row(piece);
    if (record.form == Form::comment) return take_comment(piece);
    piece.refusal = {piece.line,
                     record.form == Form::too_long
                         ? "the line is longer than 1 MB"
                         : "a quote is not closed, or its cell runs over lines that hold a key"};
    return Line::skipped;
  }

  Fault decode(std::int64_t line) {
    const auto digits = [&](const Operand& operand) {
      return masked.original(digits_of(record[operand.column], operand.spelling));
    };
    if (!layout.has_width(record) ||
        (layout.has_point && !decode_point(digits(layout.values.front()), batch.point(line))))
      return Fault::malformed;
    if (!layout.has_scalar) return Fault::none;
    return decode_scalar(digits(layout.values.back()), layout.spelling, batch.scalar(line));
  }

  /// An ID may start with #. Under a header its line is a row, and otherwise it is counted.
  Line take_comment(Piece& piece) {
    if (record.is_overflow_mark()) return Line::commented_row;
    if (layout.separator == kNoSeparator) return Line::skipped;
    const std::string_view comment = trim(record.text);
    record.split_comment(layout.separator);
    const bool has_key = holds_key_digits(comment) || layout.is_well_formed(record);
    if (!layout.has_width(record) || layout.is_furniture(record) ||
        (!has_key && (comment.starts_with("# ") || record.cells.size() == 1)))
      return Line::skipped;
    const bool has_id = layout.separator == kAmongWords
                            ? !comment.starts_with("# ") && is_scalar(record[0], layout.spelling)
                            : !layout.holds_value(0) &&
                                  (has_key || is_decimal(comment.substr(1, record[0].size() - 1)));
    return has_id && !layout.header.empty() ? take_row(piece) : Line::commented_row;
  }

  Line take_row(Piece& piece) {
    const Fault fault = decode(piece.line);
    const bool is_valid = fault == Fault::none;
    if (!is_valid && layout.is_furniture(record)) return Line::skipped;
    if (auto objection = layout.find_objection(record, is_valid, masked)) {
      piece.refusal = {piece.line, std::move(*objection)};
      piece.doubts_layout = true;
    } else if (!is_valid && !piece.first_invalid) {
      (layout.marks_invalid ? piece.first_invalid : piece.refusal) =
          Refusal{piece.line, layout.explain_row(record, fault)};
    }
    if (layout.kept && !piece.refusal) keep_id(is_valid, piece);
    return is_valid ? Line::row : Line::invalid;
  }

  /// An ID goes to the same place as it has in the text, which no other thread uses.
  void keep_id(bool is_valid, Piece& piece) {
    Cell id = *layout.kept < record.cells.size() ? record.cells[*layout.kept] : Cell{};
    const Risk risk = risk_of(id.text);
    // That of an invalid row is left out if it could be a key that has moved there.
    if (!is_valid &&
        (layout.has_width(record) ? risk > layout.id_risk
                                  : risk != Risk::none || is_scalar(id.text, layout.spelling)))
      id = {};
    if (is_valid && !piece.first_risky_id && layout.has_scalar &&
        !layout.holds_value(*layout.kept) && risk == Risk::whole_key) {
      piece.first_risky_id = {piece.line,
                              fmt::format("--keep-column copies {}, which here could be a {}",
                                          layout.name_column(*layout.kept), layout.scalar_name)};
    }
    const auto offset = static_cast<std::uint32_t>(piece.text.data() - lines.data());
    char* const copy = batch.id_text.text() + offset;
    std::uint32_t size = 0;
    for (std::size_t i = 0; i < id.text.size(); ++i) {
      const char next = i + 1 < id.text.size() ? id.text[i + 1] : ' ';
      if (id.escape != 0 && id.text[i] == id.escape && (next == '"' || next == id.escape)) ++i;
      copy[size++] = masked.original(id.text)[i];
    }
    batch.id_places[piece.line] = {offset, size};
  }
};

}  // namespace

bool parse_lines(Text& text, const Layout& layout, const Portion& portion, Batch& batch) {
  const std::string_view lines = text.lines();
  std::vector<Piece> pieces = cut(lines, portion);
  std::int64_t slots = 0;
  std::size_t taken = 0;
  for (; taken < pieces.size() && slots < portion.lines + portion.lines / 32; ++taken)
    pieces[taken].line = std::exchange(slots, pieces[taken].end += slots);
  const bool has_room = taken == pieces.size();
  pieces.resize(taken);

  batch.lines.resize(slots);
  batch.could_be_swapped = layout.could_be_swapped;
  if (layout.has_point) batch.points.reserve(slots * kPointSlot);
  if (layout.has_scalar) batch.scalars.reserve(slots * ec::kScalarSize, portion.device);
  if (layout.kept) {
    batch.id_text.reserve(std::ssize(lines));
    batch.id_places.resize(slots);
  }
  for_each_share(std::ssize(pieces), kLeastPiecesAThread, [&](core::Range share) {
    PieceParser parser{lines, text.has_ended(), layout, portion, batch};
    for (std::int64_t i = share.begin; i < share.end; ++i) parser.parse(pieces[i]);
  });

  batch.first_invalid = batch.first_risky_id = batch.refusal = std::nullopt;
  std::size_t parsed = 0;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    Piece& piece = pieces[i];
    // It started within a quoted cell, so what it made of its text is void.
    if (i > 0 && !pieces[i - 1].text.empty()) {
      piece = {{pieces[i - 1].text.begin(), piece.text.end()}, pieces[i - 1].line, piece.end};
      PieceParser{lines, text.has_ended(), layout, portion, batch}.parse(piece);
    }
    if (!batch.first_invalid) batch.first_invalid = piece.first_invalid;
    if (!batch.first_risky_id) batch.first_risky_id = piece.first_risky_id;
    parsed = piece.text.begin() - lines.begin();
    slots = piece.doubts_layout ? 0 : piece.line;
    batch.refusal = piece.refusal;
    if (batch.refusal) break;
  }
  batch.lines.resize(slots);
  text.drop(parsed);
  return has_room;
}

}  // namespace griffin::cli
