/// What kind of file some first bytes start. They may be a key, so this takes constant time.
#pragma once

#include "cli/read/input.h"

namespace griffin::cli {

inline constexpr std::int64_t kSampleSize = 4096;

/// Whether there is a run of printable characters that random bytes have by no chance.
bool looks_like_text(std::string_view sample);

/// For a format that the program does not read: what it is, and the way out. Packed keys often
/// start like JSON, so that is named only if `is_text`.
std::optional<std::string_view> identify_format(std::string_view start, bool is_text);

}  // namespace griffin::cli
