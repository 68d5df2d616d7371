#pragma once

#include <memory>

#include "cli/jobs/table_layout.h"
#include "cli/read/reader.h"

namespace griffin::cli {

/// The reader must be handed TableBatches. `spec` must outlive it.
std::unique_ptr<Reader> open_table(Input& input, const TableSpec& spec);

}  // namespace griffin::cli
