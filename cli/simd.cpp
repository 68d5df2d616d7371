#include "cli/simd.h"

#include <algorithm>

#include "nn/cpu/targets.h"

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
  return hn::IfThenElse(is_decimal, decimal, hn::Add(letter, all(10)));
}

HWY_INLINE Vector digits_of(Vector values) {
  const Vector gap = hn::IfThenElseZero(hn::Lt(all(9), values), all('a' - '0' - 10));
  return hn::Add(hn::Add(values, all('0')), gap);
}

HWY_INLINE bool decode(const char* digits, std::uint8_t* bytes, std::size_t size) {
  const std::size_t lanes = hn::Lanes(kTag);
  Mask valid = hn::FirstN(kTag, lanes);
  for (std::size_t next = 0; next < size; next += lanes) {
    const std::size_t i = std::min(next, size - lanes);
    Vector high;
    Vector low;
    hn::LoadInterleaved2(kTag, as_bytes(digits) + 2 * i, high, low);
    high = hn::ShiftLeft<4>(values_of(high, valid));
    hn::StoreU(hn::Or(high, values_of(low, valid)), kTag, bytes + i);
  }
  return hn::AllTrue(kTag, valid);
}

bool decode_value(const char* digits, std::span<std::uint8_t> bytes) {
  return decode(digits, bytes.data(), bytes.size());
}

std::int64_t decode_lines(std::string_view& text, std::uint8_t* scalars) {
  constexpr std::ptrdiff_t kLongestLine = 2 + 2 * kScalarSize + 2;
  const char* line = text.data();
  const char* const end = line + text.size();
  std::int64_t lines = 0;
  for (; end - line >= kLongestLine; ++lines) {
    const char* const digits = line[1] == 'x' && line[0] == '0' ? line + 2 : line;
    const char* const ending = digits + 2 * kScalarSize;
    if (*ending != '\n' && *ending != '\r') break;
    if (!decode(digits, scalars + lines * kScalarSize, kScalarSize)) break;
    line = ending + (ending[0] == '\r' && ending[1] == '\n' ? 2 : 1);
  }
  text.remove_prefix(line - text.data());
  return lines;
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
  const auto line_feed = hn::Set(tag, '\n');
  std::size_t count = 0;
  std::size_t i = 0;
  for (; i + hn::Lanes(tag) < text.size(); i += hn::Lanes(tag)) {
    const auto bytes = hn::LoadU(tag, as_bytes(text.data()) + i);
    const auto following = hn::LoadU(tag, as_bytes(text.data()) + i + 1);
    const auto lone = hn::AndNot(hn::Eq(following, line_feed), hn::Eq(bytes, hn::Set(tag, '\r')));
    count += hn::CountTrue(tag, hn::Or(lone, hn::Eq(bytes, line_feed)));
  }
  for (; i < text.size(); ++i) {
    if (text[i] == '\n' || (text[i] == '\r' && !text.substr(i).starts_with("\r\n"))) ++count;
  }
  return static_cast<std::int64_t>(count);
}

std::size_t find_ending(std::string_view text, std::size_t i) {
  for (; i + hn::Lanes(kTag) <= text.size(); i += hn::Lanes(kTag)) {
    const Vector bytes = hn::LoadU(kTag, as_bytes(text.data()) + i);
    const std::intptr_t found =
        hn::FindFirstTrue(kTag, hn::Or(hn::Eq(bytes, all('\n')), hn::Eq(bytes, all('\r'))));
    if (found >= 0) return i + found;
  }
  while (i < text.size() && text[i] != '\n' && text[i] != '\r') ++i;
  return std::min(i, text.size());
}

}  // namespace
}  // namespace griffin::cli::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace griffin::cli::simd {

HWY_EXPORT(decode_value);
HWY_EXPORT(decode_lines);
HWY_EXPORT(encode_lines);
HWY_EXPORT(count_endings);
HWY_EXPORT(find_ending);

bool decode_hex(const char* digits, std::span<std::uint8_t> bytes) {
  return HWY_DYNAMIC_DISPATCH(decode_value)(digits, bytes);
}

std::int64_t decode_scalar_lines(std::string_view& text, std::uint8_t* scalars) {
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
