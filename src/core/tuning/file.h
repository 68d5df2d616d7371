/// Finding, reading and updating the tuning file.
#pragma once

#include <string>

#include "core/tuning/store.h"

namespace griffin::tuning {

/// GRIFFIN_TUNING, or else a file in the user's cache folder. Empty for "off", or with no home.
std::string file_path();

/// Never throws: a missing file has no entries, and any other trouble is the store's fault.
Store load(const std::string& path);

/// Throws unless `save` can write there, so that no search is in vain. A damaged file is renamed,
/// with a warning. Another program's or a later version's is an error, and stays as it is.
void prepare_to_save(const std::string& path);

/// Adds the entry to what the file holds by now. Readers see the old file or the new one, and
/// writers take turns.
void save(const std::string& path, const Entry& entry);

}  // namespace griffin::tuning
