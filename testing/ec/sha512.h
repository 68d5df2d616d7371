/// HMAC-SHA512 as its standards spell it, since libsecp256k1 has none.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace griffin::secp {

using Bytes = std::vector<std::uint8_t>;
using View = std::span<const std::uint8_t>;

/// `key` has at most 128 bytes.
Bytes hmac_sha512(View key, View message);

}  // namespace griffin::secp
