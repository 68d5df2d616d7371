#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace griffin::cli {

/// A positive number of bytes, as in "4096" or "1.5GB". Units are those of GNU tools, in either
/// case: kB, MB, GB and TB count in thousands; K, M, G, T and KiB to TiB in 1024s.
std::optional<std::int64_t> parse_size(std::string_view text);

}  // namespace griffin::cli
