#include "cli/simd.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/simd_targets.h"

// Highway compiles the rest of this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cli/simd.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace griffin::cli::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// A vector holds no more than the shortest value, so a value's last vector can overlap the one
/// before it and there are no tails.
constexpr std::size_t kScalarSize = 32;
constexpr hn::CappedTag<std::uint8_t, kScalarSize> kTag;
using Vector = hn::Vec<decltype(kTag)>;
using Mask = hn::Mask<decltype(kTag)>;

/// Highway's stand-ins for vectors branch on a mask, so there the loops over single bytes do it
/// all.
constexpr bool kHasVectors = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

HWY_INLINE Vector all(std::uint8_t byte) { return hn::Set(kTag, byte); }

HWY_INLINE const std::uint8_t* as_bytes(const char* text) {
  return reinterpret_cast<const std::uint8_t*>(text);
}

/// Clears the lanes of `valid` that hold no digit.
HWY_INLINE Vector values_of(Vector digits, Mask& valid) {
  const Vector decimal = hn::Sub(digits, all('0'));
  const Vector letter = hn::Sub(hn::Or(digits, all('a' - 'A')), all('a'));
  const Mask is_decimal = hn::Lt(decimal, all(10));
  valid = hn::And(valid, hn::Or(is_decimal, hn::Lt(letter, all(6))));
  return hn::Add(hn::And(digits, all(0xf)), hn::AndNot(hn::VecFromMask(kTag, is_decimal), all(9)));
}

HWY_INLINE Vector digits_of(Vector values) {
  const Vector gap = hn::And(hn::VecFromMask(kTag, hn::Lt(all(9), values)), all('a' - '0' - 10));
  return hn::Add(hn::Add(values, all('0')), gap);
}

/// Clears lanes of `valid` if there is a character that is no digit.
HWY_INLINE void decode(const char* digits, std::uint8_t* bytes, std::size_t size, Mask& valid) {
  const std::size_t lanes = hn::Lanes(kTag);
  for (std::size_t next = 0; next < size; next += lanes) {
    const std::size_t i = std::min(next, size - lanes);
    Vector high;
    Vector low;
    hn::LoadInterleaved2(kTag, as_bytes(digits) + 2 * i, high, low);
    high = hn::ShiftLeft<4>(values_of(high, valid));
    hn::StoreU(hn::Or(high, values_of(low, valid)), kTag, bytes + i);
  }
}

HWY_INLINE Mask all_lanes() { return hn::FirstN(kTag, hn::Lanes(kTag)); }

bool decode_value(const char* digits, std::span<std::uint8_t> bytes) {
  Mask valid = all_lanes();
  decode(digits, bytes.data(), bytes.size(), valid);
  return core::declassified(hn::AllTrue(kTag, valid));
}

/// Whether two characters are these. One comparison has no branch between its halves.
HWY_INLINE int is_pair(const char* text, const char* pair) {
  std::uint16_t found = 0;
  std::uint16_t wanted = 0;
  std::memcpy(&found, text, 2);
  std::memcpy(&wanted, pair, 2);
  return int{found == wanted};
}

/// Lines are taken in runs that double in length, on the guess that they have the form of the
/// first, so that only one answer a run is declassified.
std::int64_t decode_lines(std::string_view& text, std::span<std::uint8_t> scalars) {
  constexpr std::size_t kDigits = 2 * kScalarSize;
  constexpr std::size_t kLongestRun = 64;
  const std::size_t slots = scalars.size() / kScalarSize;
  std::size_t lines = 0;
  for (std::size_t run = 1; lines < slots && text.size() > 2 + kDigits + 1;) {
    const std::size_t prefix = 2 * core::declassified(is_pair(text.data(), "0x"));
    const char ending = mask_hex_digit(text[prefix + kDigits]);
    if (ending != '\n' && ending != '\r') break;
    const int is_crlf = core::declassified(is_pair(&text[prefix + kDigits], "\r\n"));
    const std::size_t stride = prefix + kDigits + 1 + is_crlf;
    // A line's ending is read as a pair, so a byte must follow the last. A wrong guess can take one
    // long line for several, and so needs more slots than the text has lines.
    run = std::clamp<std::size_t>((text.size() - 1) / stride, 1, std::min(run, slots - lines));
    Mask valid = all_lanes();
    int faults = 0;
    for (std::size_t i = 0; i < run; ++i) {
      const char* const line = text.data() + i * stride;
      const char* const end = line + prefix + kDigits;
      if (prefix != 0) faults |= is_pair(line, "0x") ^ 1;
      faults |= *end ^ ending;
      if (ending == '\r') faults |= is_pair(end, "\r\n") ^ is_crlf;
      decode(line + prefix, &scalars[(lines + i) * kScalarSize], kScalarSize, valid);
    }
    const bool are_rows = core::declassified(int{faults == 0} & int{hn::AllTrue(kTag, valid)}) != 0;
    if (!are_rows && run == 1) break;
    if (are_rows) {
      lines += run;
      text.remove_prefix(run * stride);
    }
    run = are_rows ? std::min(2 * run, kLongestRun) : 1;
  }
  return static_cast<std::int64_t>(lines);
}

void mask_digits(std::string_view text, char* masked) {
  std::size_t i = 0;
  for (; kHasVectors && i + hn::Lanes(kTag) <= text.size(); i += hn::Lanes(kTag)) {
    const Vector bytes = hn::LoadU(kTag, as_bytes(text.data()) + i);
    Mask is_digit = all_lanes();
    values_of(bytes, is_digit);
    hn::StoreU(hn::IfThenElse(is_digit, all('0'), bytes), kTag,
               reinterpret_cast<std::uint8_t*>(masked) + i);
  }
  core::declassify(masked, i);
  for (; i < text.size(); ++i) masked[i] = mask_hex_digit(text[i]);
}

void encode_lines(std::span<const std::uint8_t> values, std::size_t size, char* text) {
  const std::size_t lanes = hn::Lanes(kTag);
  for (std::size_t first = 0; first < values.size(); first += size) {
    for (std::size_t next = 0; next < size; next += lanes) {
      const std::size_t i = std::min(next, size - lanes);
      const Vector bytes = hn::LoadU(kTag, values.data() + first + i);
      hn::StoreInterleaved2(digits_of(hn::ShiftRight<4>(bytes)),
                            digits_of(hn::And(bytes, all(0xf))), kTag,
                            reinterpret_cast<std::uint8_t*>(text) + 2 * i);
    }
    text += 2 * size;
    *text++ = '\n';
  }
}

std::int64_t count_endings(std::string_view text) {
  const hn::ScalableTag<std::uint8_t> tag;
  std::size_t count = 0;
  std::size_t i = 0;
  for (; kHasVectors && i + hn::Lanes(tag) < text.size(); i += hn::Lanes(tag)) {
    const auto bytes = hn::LoadU(tag, as_bytes(text.data()) + i);
    const auto following = hn::LoadU(tag, as_bytes(text.data()) + i + 1);
    const auto line_feed = hn::Set(tag, '\n');
    const auto lone = hn::AndNot(hn::Eq(following, line_feed), hn::Eq(bytes, hn::Set(tag, '\r')));
    count += hn::CountTrue(tag, hn::Or(lone, hn::Eq(bytes, line_feed)));
  }
  for (; i < text.size(); ++i) {
    const int is_crlf = i + 1 < text.size() ? is_pair(&text[i], "\r\n") : 0;
    count += int{text[i] == '\n'} + int{text[i] == '\r'} - is_crlf;
  }
  return static_cast<std::int64_t>(core::declassified(count));
}

std::size_t find_ending(std::string_view text, std::size_t i) {
  for (; kHasVectors && i + hn::Lanes(kTag) <= text.size(); i += hn::Lanes(kTag)) {
    const Vector bytes = hn::LoadU(kTag, as_bytes(text.data()) + i);
    std::uint64_t endings = 0;
    hn::StoreMaskBits(kTag, hn::Or(hn::Eq(bytes, all('\n')), hn::Eq(bytes, all('\r'))),
                      reinterpret_cast<std::uint8_t*>(&endings));
    core::declassify(&endings, sizeof(endings));
    if (endings != 0) return i + std::countr_zero(endings);
  }
  for (; i < text.size(); ++i) {
    if (const char c = mask_hex_digit(text[i]); c == '\n' || c == '\r') return i;
  }
  return text.size();
}

}  // namespace
}  // namespace griffin::cli::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace griffin::cli::simd {

HWY_EXPORT(decode_value);
HWY_EXPORT(decode_lines);
HWY_EXPORT(mask_digits);
HWY_EXPORT(encode_lines);
HWY_EXPORT(count_endings);
HWY_EXPORT(find_ending);

void mask_hex_digits(std::string_view text, char* masked) {
  HWY_DYNAMIC_DISPATCH(mask_digits)(text, masked);
}

bool decode_hex(const char* digits, std::span<std::uint8_t> bytes) {
  return HWY_DYNAMIC_DISPATCH(decode_value)(digits, bytes);
}

std::int64_t decode_scalar_lines(std::string_view& text, std::span<std::uint8_t> scalars) {
  return HWY_DYNAMIC_DISPATCH(decode_lines)(text, scalars);
}

void encode_hex_lines(std::span<const std::uint8_t> values, std::size_t size, char* text) {
  HWY_DYNAMIC_DISPATCH(encode_lines)(values, size, text);
}

std::int64_t count_line_endings(std::string_view text) {
  return HWY_DYNAMIC_DISPATCH(count_endings)(text);
}

std::size_t find_line_ending(std::string_view text, std::size_t start) {
  return HWY_DYNAMIC_DISPATCH(find_ending)(text, start);
}

}  // namespace griffin::cli::simd
#endif
