/// Where a table's values are. The user names every column, so nothing is guessed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/read/batch.h"
#include "cli/read/record.h"

namespace griffin::cli {

/// A column of hex that a job reads.
struct FieldSpec {
  std::string_view what;             ///< As in "signature".
  std::string column;                ///< A name in the header, or a position from 1.
  std::vector<std::size_t> sizes{};  ///< In bytes. Empty for any.
  bool is_list = false;              ///< Of any number of values.
};

struct TableSpec {
  std::vector<FieldSpec> fields;
  /// Successive rows with the same first field belong together, and are never parted.
  bool has_groups = false;
  ReadOptions options{};  ///< The delimiter, the header, the kept column and `marks_invalid`.
};

struct TableLayout {
  char separator = ',';
  std::vector<std::size_t> columns{};  ///< Of the fields, and then the kept one, if any.
  std::size_t width = 0;               ///< The columns of the header, or else of the first row.
  std::size_t filled_width = 0;        ///< Without empty ones at the end.
  std::string header{};                ///< Its text, if there is one.
  std::size_t preamble_size = 0;
  std::int64_t titles = 0;
  std::size_t row_size = 1;
};

/// From the masked lines that a file starts with. Nothing if it needs more of them, which it never
/// does if `is_final`. It throws a Refusal.
std::optional<TableLayout> find_table_layout(std::string_view lines, bool is_final,
                                             const TableSpec& spec);

/// Whether a line under a header is its rule, a frame, a footer such as "(3 rows)", or it again.
bool is_decoration(const Record& record, const TableLayout& layout);

}  // namespace griffin::cli
