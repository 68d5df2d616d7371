#pragma once

#include "cli/read/layout.h"
#include "cli/read/reader.h"

namespace griffin::cli {

struct Parsed {
  std::size_t size = 0;  ///< Of the text that the batch has taken.
  bool is_full = false;  ///< Whether the batch had no room for the rest.
};

/// Fills a batch from the start of `lines`, on all threads. `is_final` says that no text follows.
Parsed parse_lines(std::string_view lines, bool is_final, const Layout& layout,
                   const ReadOptions& options, const Portion& portion, Batch& batch);

}  // namespace griffin::cli
