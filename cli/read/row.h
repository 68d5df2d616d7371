/// A record's cells as a row of a layout.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cli/read/layout.h"

namespace griffin::cli {

/// With too few or too many columns, there is no telling which of them have moved.
bool has_width_of(const Record& record, const Layout& layout);

/// Returns whether the row is valid. `explain.h` says why not.
bool parse_row(const Record& record, const Layout& layout, Spelling spelling, std::uint8_t* point,
               std::uint8_t* scalar);

/// For a valid row: why it shows that the layout is in doubt, or would give a secret away.
std::optional<std::string> find_objection(const Record& record, const Layout& layout,
                                          const ReadOptions& options);

/// The kept cell. That of an invalid row is empty if it could be a key that has moved there.
Cell id_of(const Record& record, bool is_valid, const Layout& layout, Spelling spelling);

}  // namespace griffin::cli
