/// Hex digits. Decoding and encoding use no table and no branch on a digit, so they leak nothing
/// about a secret, and the compiler vectorises them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace griffin::cli {

/// Reads two digits of either case for each of `bytes`. Returns whether they all were digits.
bool decode_hex(const char* digits, std::span<std::uint8_t> bytes);

/// Writes two lower-case digits for each of `bytes`.
void encode_hex(std::span<const std::uint8_t> bytes, char* digits);

/// How many hex digits `text` starts with.
std::size_t count_hex_digits(std::string_view text);

}  // namespace griffin::cli
