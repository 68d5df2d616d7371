#include "cli/hex.h"

#include <algorithm>

namespace griffin::cli {
namespace {

constexpr std::uint8_t kLowerCaseBit = 0x20;

/// 1 or 0.
constexpr std::uint8_t is_not_digit(std::uint8_t character) {
  const std::uint8_t decimal = character - '0';
  const std::uint8_t letter = (character | kLowerCaseBit) - 'a';
  return static_cast<std::uint8_t>(decimal > 9) & static_cast<std::uint8_t>(letter > 5);
}

/// In ASCII, letters have bit 6 set and count from 1.
constexpr std::uint8_t value_of(std::uint8_t digit) { return (digit & 0xf) + 9 * (digit >> 6); }

constexpr char digit_of(std::uint8_t value) {
  const int is_letter = (value + 6) >> 4;
  return static_cast<char>('0' + value + is_letter * ('a' - '0' - 10));
}

}  // namespace

bool decode_hex(const char* __restrict digits, std::span<std::uint8_t> bytes) {
  std::uint8_t any_wrong = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const auto high = static_cast<std::uint8_t>(digits[2 * i]);
    const auto low = static_cast<std::uint8_t>(digits[2 * i + 1]);
    any_wrong |= is_not_digit(high) | is_not_digit(low);
    bytes[i] = value_of(high) << 4 | value_of(low);
  }
  return any_wrong == 0;
}

void encode_hex(std::span<const std::uint8_t> bytes, char* __restrict digits) {
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    digits[2 * i] = digit_of(bytes[i] >> 4);
    digits[2 * i + 1] = digit_of(bytes[i] & 0xf);
  }
}

std::size_t count_hex_digits(std::string_view text) {
  return std::find_if(text.begin(), text.end(), is_not_digit) - text.begin();
}

}  // namespace griffin::cli
