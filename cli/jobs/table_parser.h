#pragma once

#include <string>
#include <vector>

#include "cli/jobs/table_batch.h"
#include "cli/jobs/table_layout.h"
#include "cli/read/masked.h"

namespace griffin::cli {

/// Reads some lines of a table on one thread, and keeps what they hold.
class TableParser {
 public:
  /// `text` must outlive the results. It stops at a refusal, or before a row that runs on past its
  /// end.
  void parse(std::string_view text, bool is_final, const TableSpec& spec,
             const TableLayout& layout);

  /// Adds what it read to the batch.
  void append_to(TableBatch& batch) const;

  [[nodiscard]] std::size_t parsed_size() const { return parsed_size_; }
  [[nodiscard]] const TableBatch& rows() const { return rows_; }

  /// Where in the text each of those starts.
  [[nodiscard]] const std::vector<std::size_t>& row_starts() const { return row_starts_; }

 private:
  [[nodiscard]] Line classify(Record& record) const;

  // Each returns what is wrong, or nothing.
  std::string take_row(const Record& record);
  std::string take_field(std::string_view cell, const FieldSpec& spec, Field& field);
  std::string take_value(std::string_view cell, const FieldSpec& spec, Field& field);

  void keep_id(const Record& record);

  const TableSpec* spec_ = nullptr;
  const TableLayout* layout_ = nullptr;
  Masked masked_;
  TableBatch rows_;
  std::string ids_;
  std::vector<std::size_t> row_starts_;
  std::size_t parsed_size_ = 0;
};

/// Leaves a batch with only its first lines, which hold that many rows.
void truncate(TableBatch& batch, std::int64_t lines, std::int64_t rows);

void clear(TableBatch& batch);

}  // namespace griffin::cli
