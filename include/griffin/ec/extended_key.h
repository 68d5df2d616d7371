/// BIP 32's extended public keys, as wallets export them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace griffin::ec {

struct ExtendedKey {
  std::array<std::uint8_t, 33> key;
  std::array<std::uint8_t, 32> chain_code;
  int depth;  ///< 0 for a master key.
};

/// Reads an xpub or a tpub, or SLIP 132's ypub, zpub, upub or vpub. It throws for a wrong checksum,
/// a key off the curve, or a private key. No message shows the text.
ExtendedKey parse_extended_key(std::string_view text);

}  // namespace griffin::ec
