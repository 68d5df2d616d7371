#include "cli/read/values.h"

#include <array>

#include "cli/simd.h"

namespace griffin::cli {
namespace {

/// How a number's digits lie, in any base.
struct Extent {
  int nonzero = 0;
  int significant = 0;  ///< From the first that is not zero to the last.
  int trailing_zeros = 0;

  Extent(std::string_view digits, char zero) {
    for (const char digit : digits) {
      nonzero += int{digit != zero};
      significant += int{nonzero != 0};
      trailing_zeros = (trailing_zeros + 1) & -(int{nonzero != 0} & int{digit == zero});
    }
    significant -= trailing_zeros;
  }
};

Fault decode_decimal(std::string_view digits, std::uint8_t* scalar) {
  constexpr std::size_t kGroup = 9;  // The digits that fit a limb.
  if (digits.empty() || !is_secret_decimal(digits)) return Fault::malformed;
  std::array<std::uint32_t, ec::kScalarSize / 4> limbs{};  // The lowest first.
  std::uint64_t overflow = 0;
  for (std::size_t first = 0; first < digits.size(); first += kGroup) {
    std::uint64_t carry = 0;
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
    overflow |= carry;
  }
  if (core::declassified(overflow != 0)) return Fault::too_large;
  for (std::int64_t i = 0; i < ec::kScalarSize; ++i)
    scalar[ec::kScalarSize - 1 - i] = static_cast<std::uint8_t>(limbs[i / 4] >> 8 * (i % 4));
  // A spreadsheet keeps 15 digits and a double's shortest form 17; printed in full, a float keeps 3
  // to 9 bytes. Far fewer make a round number. A true one ends in so many zeros once in billions.
  const Extent text(digits, '0');
  const Extent bytes({reinterpret_cast<const char*>(scalar), ec::kScalarSize}, 0);
  const int is_rounded =
      (int{text.trailing_zeros >= 10} & int{text.significant >= 12} & int{text.significant <= 17}) |
      (int{bytes.trailing_zeros >= 4} & int{bytes.nonzero >= 3} & int{bytes.significant <= 9});
  return core::declassified(is_rounded) != 0 ? Fault::rounded : Fault::none;
}

}  // namespace

std::string_view trim(std::string_view text) {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
  while (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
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

std::string_view digits_of(std::string_view cell, Spelling spelling) {
  cell = unwrap(cell);
  if (spelling == Spelling::dec) return cell;
  for (const std::string_view prefix : {"0x", "0X", "\\x", "\\\\x"}) {
    if (cell.starts_with(prefix)) return cell.substr(prefix.size());
  }
  const bool is_blob = cell.size() > 2 && (cell.starts_with("X'") || cell.starts_with("x'"));
  return is_blob && cell.ends_with('\'') ? cell.substr(2, cell.size() - 3) : cell;
}

bool is_scalar(std::string_view cell, Spelling spelling) {
  const std::string_view digits = digits_of(cell, spelling);
  if (spelling == Spelling::dec) return is_decimal(digits);
  const std::size_t fewest = spelling == Spelling::hex ? 1 : kScalarDigits;
  return digits.size() >= fewest && digits.size() <= kScalarDigits && is_hex(digits);
}

bool is_point(std::string_view cell) {
  const std::string_view digits = digits_of(cell);
  const std::size_t size = digits.size();
  const bool is_compressed = digits.starts_with("02") || digits.starts_with("03");
  return (size == kScalarDigits || (size == kCompressedDigits && is_compressed) ||
          (size == kUncompressedDigits && digits.starts_with("04"))) &&
         is_hex(digits);
}

Fault decode_scalar(std::string_view digits, Spelling spelling, std::uint8_t* scalar) {
  if (spelling == Spelling::dec) return decode_decimal(digits, scalar);
  std::array<char, kScalarDigits> padded;
  if (spelling == Spelling::hex && !digits.empty() && digits.size() < kScalarDigits) {
    std::ranges::copy(digits, std::fill_n(padded.begin(), padded.size() - digits.size(), '0'));
    digits = {padded.data(), padded.size()};
  }
  if (digits.size() != kScalarDigits) return Fault::malformed;
  return simd::decode_hex(digits.data(), {scalar, ec::kScalarSize}) ? Fault::none
                                                                    : Fault::malformed;
}

bool decode_point(std::string_view digits, std::uint8_t* point) {
  using enum ec::Format;
  *point = kEvenPrefix;
  const std::size_t size = digits.size();
  if (size == kScalarDigits) return simd::decode_hex(digits.data(), {point + 1, size / 2});
  return (size == kCompressedDigits || size == kUncompressedDigits) &&
         simd::decode_hex(digits.data(), {point, size / 2}) &&
         is_prefix_of(size == kCompressedDigits ? compressed : uncompressed, *point);
}

bool is_secret_decimal(std::string_view digits) {
  int others = 0;
  for (const unsigned char digit : digits) others |= int{digit - 0x30U > 9};
  return core::declassified(others) == 0;
}

bool has_at(std::string_view secret, std::size_t at, std::string_view text, char ignored_bits) {
  if (at + text.size() > secret.size()) return false;
  int difference = 0;
  for (std::size_t i = 0; i < text.size(); ++i) difference |= secret[at + i] ^ text[i];
  return core::declassified((difference & ~ignored_bits) == 0);
}

}  // namespace griffin::cli
