#pragma once

#include "cli/read/layout.h"
#include "cli/read/reader.h"
#include "cli/read/text.h"

namespace griffin::cli {

/// Moves lines from the text into the batch, on all threads. Returns whether it had room for all.
bool parse_lines(Text& text, const Layout& layout, const Portion& portion, Batch& batch);

}  // namespace griffin::cli
