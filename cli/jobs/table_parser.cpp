#include "cli/jobs/table_parser.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/messages.h"
#include "cli/read/looks.h"
#include "cli/read/values.h"
#include "cli/simd.h"

namespace griffin::cli {
namespace {

/// What the vector decoder takes at least.
constexpr std::size_t kShortestDecoded = 32;

bool decode_digits(std::string_view digits, std::uint8_t* bytes) {
  const std::size_t size = digits.size() / 2;
  if (size >= kShortestDecoded) return simd::decode_hex(digits.data(), {bytes, size});
  std::string padded(digits);
  padded.resize(2 * kShortestDecoded, '0');
  std::array<std::uint8_t, kShortestDecoded> decoded{};
  const bool valid = simd::decode_hex(padded.data(), decoded);
  std::copy_n(decoded.begin(), size, bytes);
  return valid;
}

std::string digit_counts(const std::vector<std::size_t>& sizes) {
  std::string text;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    text += fmt::format("{}{}", i == 0 ? "" : i + 1 < sizes.size() ? ", " : " or ", 2 * sizes[i]);
  }
  return sizes.empty() ? "an even number of" : text;
}

}  // namespace

void truncate(TableBatch& batch, std::int64_t lines, std::int64_t rows) {
  batch.lines.resize(lines);
  batch.id_places.resize(std::min<std::size_t>(batch.id_places.size(), lines));
  batch.row_lines.resize(rows);
  for (Field& field : batch.fields) field.truncate(std::min(field.rows(), rows));
  if (batch.first_invalid && batch.first_invalid->line >= lines) batch.first_invalid.reset();
}

void clear(TableBatch& batch) {
  truncate(batch, 0, 0);
  batch.refusal.reset();
}

void TableParser::parse(std::string_view text, bool is_final, const TableSpec& spec,
                        const TableLayout& layout) {
  spec_ = &spec;
  layout_ = &layout;
  clear(rows_);
  ids_.clear();
  row_starts_.clear();
  const std::string_view lines = masked_.assign(text, Spelling::hex);
  Record record;
  for (parsed_size_ = 0; parsed_size_ < lines.size(); parsed_size_ += record.size) {
    record.read(lines.substr(parsed_size_), layout.separator, is_final);
    const std::int64_t line = rows_.size();
    if (record.form == Record::Form::unfinished) return;
    if (record.form == Record::Form::too_long || record.form == Record::Form::open_quote) {
      rows_.refusal = {line, record.form == Record::Form::too_long ? "the line is longer than 1 MB"
                                                                   : "a quote is not closed"};
      return;
    }
    Line kind = classify(record);
    if (const std::string fault = kind == Line::row ? take_row(record) : ""; !fault.empty()) {
      truncate(rows_, line, rows_.rows());
      if (!spec.options.marks_invalid) {
        rows_.refusal = {line, fault};
        return;
      }
      kind = Line::invalid;
      if (!rows_.first_invalid) rows_.first_invalid = {line, fault};
    }
    if (kind == Line::row) {
      rows_.row_lines.push_back(line);
      row_starts_.push_back(parsed_size_);
    }
    rows_.lines.push_back(kind);
    rows_.lines.resize(line + record.lines, Line::skipped);
    if (spec.options.kept_column) keep_id(record);
  }
}

Line TableParser::classify(Record& record) const {
  if (record.form == Record::Form::blank) return Line::skipped;
  if (record.form == Record::Form::cells)
    return is_decoration(record, *layout_) ? Line::skipped : Line::row;
  if (!holds_key_digits(record.text)) return Line::skipped;
  // Under a header, an ID may start with #.
  record.split_comment(layout_->separator);
  return !layout_->header.empty() && record.cells.size() == layout_->width ? Line::row
                                                                           : Line::commented_row;
}

std::string TableParser::take_row(const Record& record) {
  if (record.count_filled() > layout_->width ||
      (record.cells.size() < layout_->filled_width && layout_->separator != ' ')) {
    return fmt::format("it has {}, but the {} has {}", counted(std::ssize(record.cells), "column"),
                       layout_->header.empty() ? "first row" : "header", layout_->width);
  }
  for (std::size_t i = 0; i < spec_->fields.size(); ++i) {
    std::string fault = take_field(record[layout_->columns[i]], spec_->fields[i], rows_.fields[i]);
    if (fault.empty()) continue;
    const bool may_be_header = layout_->header.empty() && !holds_key_digits(record.text);
    return may_be_header ? fault + "; if the line is a header, say --header" : fault;
  }
  return "";
}

std::string TableParser::take_field(std::string_view cell, const FieldSpec& spec, Field& field) {
  // As SQL, JSON or Python write a list, or with nothing but spaces.
  constexpr std::string_view kListMarks = " \t,;|{}[]\"";
  std::string fault = spec.is_list ? "" : take_value(cell, spec, field);
  for (std::size_t end = 0, start = 0;
       spec.is_list && fault.empty() &&
       (start = cell.find_first_not_of(kListMarks, end)) != std::string_view::npos;) {
    end = std::min(cell.find_first_of(kListMarks, start), cell.size());
    fault = take_value(cell.substr(start, end - start), spec, field);
  }
  if (fault.empty()) field.offsets.push_back(std::ssize(field.bytes));
  return fault;
}

std::string TableParser::take_value(std::string_view cell, const FieldSpec& spec, Field& field) {
  const std::string_view digits = digits_of(cell);
  const std::size_t size = digits.size() / 2;
  const bool fits =
      digits.size() % 2 == 0 && (spec.sizes.empty() || std::ranges::count(spec.sizes, size) > 0);
  field.bytes.resize(field.bytes.size() + size);
  if (fits &&
      decode_digits(masked_.original(digits), field.bytes.data() + field.bytes.size() - size))
    return "";
  if (digits.empty()) return fmt::format("the {} is missing", spec.what);
  if (!is_hex(digits)) return fmt::format("the {} is not hex", spec.what);
  return fmt::format("the {} must have {} hex digits, but has {}", spec.what,
                     digit_counts(spec.sizes), digits.size());
}

void TableParser::keep_id(const Record& record) {
  const std::size_t column = layout_->columns.back();
  const std::size_t start = ids_.size();
  const std::string_view id = masked_.original(record[column]);
  for (std::size_t i = 0; i < id.size(); ++i) {
    if (id[i] == record.cells[column].escape && id.substr(i + 1).starts_with('"')) ++i;
    ids_ += id[i];
  }
  rows_.id_places.push_back(
      {static_cast<std::uint32_t>(start), static_cast<std::uint32_t>(ids_.size() - start)});
  rows_.id_places.resize(rows_.lines.size(), {static_cast<std::uint32_t>(ids_.size()), 0});
}

void TableParser::append_to(TableBatch& batch) const {
  const std::int64_t first = batch.size();
  const auto moved = [first](const Refusal& remark) {
    return Refusal{first + remark.line, remark.cause};
  };
  if (rows_.refusal) batch.refusal = moved(*rows_.refusal);
  if (rows_.first_invalid && !batch.first_invalid)
    batch.first_invalid = moved(*rows_.first_invalid);
  batch.lines.insert(batch.lines.end(), rows_.lines.begin(), rows_.lines.end());
  for (const std::int64_t line : rows_.row_lines) batch.row_lines.push_back(first + line);
  for (std::size_t i = 0; i < batch.fields.size(); ++i) {
    const Field& from = rows_.fields[i];
    Field& to = batch.fields[i];
    for (std::int64_t row = 1; row <= from.rows(); ++row)
      to.offsets.push_back(std::ssize(to.bytes) + from.offsets[row]);
    to.bytes.insert(to.bytes.end(), from.bytes.begin(), from.bytes.end());
  }
  const std::uint32_t held =
      batch.id_places.empty() ? 0 : batch.id_places.back().offset + batch.id_places.back().size;
  batch.id_text.reserve(held + std::ssize(ids_), Device::cpu(), held);
  std::ranges::copy(ids_, batch.id_text.text() + held);
  for (const Batch::IdPlace place : rows_.id_places)
    batch.id_places.push_back({held + place.offset, place.size});
}

}  // namespace griffin::cli
