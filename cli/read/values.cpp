#include "cli/read/values.h"

#include <algorithm>
#include <array>

#include "cli/simd.h"
#include "core/cpu.h"

namespace griffin::cli {
namespace {

constexpr std::array<std::string_view, 2> kWideSpaces{"\xc2\xa0", "\xef\xbb\xbf"};

constexpr bool is_space(char character) { return character == ' ' || character == '\t'; }

std::size_t space_at_front(std::string_view text) {
  if (is_ascii(text.front())) return is_space(text.front()) ? 1 : 0;
  for (const std::string_view space : kWideSpaces) {
    if (text.starts_with(space)) return space.size();
  }
  return 0;
}

std::size_t space_at_back(std::string_view text) {
  if (is_ascii(text.back())) return is_space(text.back()) ? 1 : 0;
  for (const std::string_view space : kWideSpaces) {
    if (text.ends_with(space)) return space.size();
  }
  return 0;
}

bool decode_exactly(std::string_view digits, std::uint8_t* bytes, std::int64_t size) {
  return std::ssize(digits) == 2 * size &&
         simd::decode_hex(digits.data(), {bytes, static_cast<std::size_t>(size)});
}

bool decode_padded(std::string_view digits, std::uint8_t* scalar) {
  if (digits.empty() || digits.size() > kScalarDigits) return false;
  std::array<char, kScalarDigits> padded;
  std::copy(digits.begin(), digits.end(),
            std::fill_n(padded.begin(), padded.size() - digits.size(), '0'));
  const bool valid = decode_exactly({padded.data(), padded.size()}, scalar, ec::kScalarSize);
  core::wipe(padded.data(), padded.size());
  return valid;
}

bool decode_decimal(std::string_view digits, std::uint8_t* scalar) {
  constexpr std::size_t kGroup = 9;  // The digits that fit a limb.
  if (!is_decimal(digits) || is_rounded(digits)) return false;
  std::array<std::uint32_t, ec::kScalarSize / 4> limbs{};  // The lowest first.
  std::uint64_t carry = 0;
  for (std::size_t first = 0; first < digits.size() && carry == 0; first += kGroup) {
    std::uint64_t scale = 1;
    for (const char digit : digits.substr(first, kGroup)) {
      carry = 10 * carry + (digit - '0');
      scale *= 10;
    }
    for (std::uint32_t& limb : limbs) {
      carry += limb * scale;
      limb = static_cast<std::uint32_t>(carry);
      carry >>= 32;
    }
  }
  for (std::int64_t i = 0; i < ec::kScalarSize; ++i) {
    scalar[ec::kScalarSize - 1 - i] = static_cast<std::uint8_t>(limbs[i / 4] >> 8 * (i % 4));
  }
  core::wipe(limbs.data(), sizeof(limbs));
  return carry == 0;
}

}  // namespace

std::size_t count_hex_digits(std::string_view text) {
  return std::find_if_not(text.begin(), text.end(), is_hex_digit) - text.begin();
}

bool is_hex(std::string_view text) {
  return !text.empty() && count_hex_digits(text) == text.size();
}

bool is_decimal(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), is_decimal_digit);
}

std::string_view trim(std::string_view text) {
  for (std::size_t size = 0; !text.empty() && (size = space_at_front(text)) > 0;) {
    text.remove_prefix(size);
  }
  for (std::size_t size = 0; !text.empty() && (size = space_at_back(text)) > 0;) {
    text.remove_suffix(size);
  }
  return text;
}

std::string_view unwrap(std::string_view cell) {
  cell = trim(cell);
  if (cell.starts_with('\'')) {
    cell.remove_prefix(1);
    if (cell.ends_with('\'')) cell.remove_suffix(1);
  } else if (cell.size() > 2 && cell.starts_with("=\"") && cell.ends_with('"')) {
    cell = cell.substr(2, cell.size() - 3);
  }
  return cell;
}

std::string_view digits_of(std::string_view cell) {
  cell = unwrap(cell);
  // The x comes first: a test of the 0 would branch on a key's first digit.
  if (cell.size() >= 2 && (cell[1] == 'x' || cell[1] == 'X') && cell[0] == '0') {
    cell.remove_prefix(2);
  }
  return cell;
}

bool parse_scalar(std::string_view cell, Spelling spelling, std::uint8_t* scalar) {
  if (spelling == Spelling::dec) return decode_decimal(unwrap(cell), scalar);
  if (spelling == Spelling::hex) return decode_padded(digits_of(cell), scalar);
  return decode_exactly(digits_of(cell), scalar, ec::kScalarSize);
}

bool parse_point(std::string_view cell, std::uint8_t* point) {
  using enum ec::Format;
  const std::string_view digits = digits_of(cell);
  for (const ec::Format format : {compressed, uncompressed}) {
    if (decode_exactly(digits, point, point_size(format))) return is_prefix_of(format, *point);
  }
  *point = kEvenPrefix;
  return decode_exactly(digits, point + 1, point_size(xonly));
}

bool is_scalar(std::string_view cell, Spelling spelling) {
  if (spelling == Spelling::hex64 && cell.size() < kScalarDigits) return false;
  std::array<std::uint8_t, ec::kScalarSize> scalar;
  const bool valid = parse_scalar(cell, spelling, scalar.data());
  core::wipe(scalar.data(), scalar.size());
  return valid;
}

bool is_point(std::string_view cell) {
  if (cell.size() < kScalarDigits) return false;
  std::array<std::uint8_t, kPointSlot> point;
  const bool valid = parse_point(cell, point.data());
  core::wipe(point.data(), point.size());  // It may have been a key.
  return valid;
}

bool is_rounded(std::string_view digits) {
  // A spreadsheet keeps 15 digits and a double 17. Far fewer are a round number, and meant.
  constexpr std::size_t kFewestKept = 12;
  constexpr std::size_t kMostKept = 17;
  constexpr std::size_t kFewestZeros = 10;  // With fewer, true numbers would be refused.
  const std::size_t last = digits.find_last_not_of('0');
  if (last == std::string_view::npos || digits.size() - last <= kFewestZeros) return false;
  const std::size_t kept = last + 1 - digits.find_first_not_of('0');
  return kept >= kFewestKept && kept <= kMostKept;
}

}  // namespace griffin::cli
