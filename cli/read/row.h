/// A record's cells as a row of a layout.
#pragma once

#include "cli/read/layout.h"
#include "cli/read/masked.h"
#include "cli/read/values.h"

namespace griffin::cli {

/// With too few or too many columns, there is no telling which of them have moved.
bool has_width_of(const Record& record, const Layout& layout);

/// Whether each operand's cell has its shape.
bool is_well_formed(const Record& record, const Layout& layout, Spelling spelling);

/// Whether it belongs to the table, but is no row: a frame, a footer such as psql's `(3 rows)`, or
/// the header again, as in files that were joined.
bool is_furniture(const Record& record, const Layout& layout);

/// Why a row shows that the layout is in doubt, or would give a secret away.
std::optional<std::string> find_objection(const Record& record, bool is_valid, const Masked& masked,
                                          const Layout& layout, const ReadOptions& options);

/// The kept cell. That of an invalid row is empty if it could be a key that has moved there.
Cell id_of(const Record& record, bool is_valid, const Layout& layout, Spelling spelling);

// Why text was refused, in words that show none of it.

/// For a record that has cells, but is no valid row. `fault` is that of its scalar.
std::string explain_row(const Record& record, Fault fault, const Layout& layout,
                        const ReadOptions& options);
std::string explain_point(std::string_view cell);

/// For more columns that could hold an operand than there are operands to place.
std::string explain_rivals(const std::vector<std::size_t>& columns, const Layout& layout,
                           const ReadOptions& options);

}  // namespace griffin::cli
