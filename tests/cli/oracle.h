/// What the program should print, by libsecp256k1. Every value is in hex.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace griffin::test {

inline const std::string kZero(64, '0');
inline const std::string kOne = std::string(63, '0') + "1";
inline const std::string kOrder =
    "fffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141";

/// Compressed, but no point has this x.
inline const std::string kOffTheCurve = "02" + std::string(63, '0') + "5";

/// A widely published key, in wallet import format.
inline const std::string kWif = "5HueCGU8rMjxEXxiPuD5BDku4MkFqeZyd4dZ1jvhTVqvbTLvyTJ";

std::vector<std::uint8_t> bytes_of(const std::string& hex);

std::vector<std::string> random_keys(int count, unsigned seed = 1);

/// `format` is spelt as --format spells it.
std::string public_key(const std::string& key, const std::string& format = "compressed");
std::string product(const std::string& point, const std::string& scalar,
                    const std::string& format = "compressed");
std::string tweaked(const std::string& point, const std::string& scalar,
                    const std::string& format = "compressed");

/// A line for each key.
std::string public_keys(const std::vector<std::string>& keys,
                        const std::string& format = "compressed");

}  // namespace griffin::test
