#include "cli/read/text.h"

#include <algorithm>
#include <cstring>

#include "cli/read/record.h"

namespace griffin::cli {
namespace {

constexpr char32_t kHighSurrogates = 0xd800;
constexpr char32_t kLowSurrogates = 0xdc00;
constexpr char32_t kSurrogateBits = 0x3ff;
constexpr char32_t kFirstPair = 0x10000;
constexpr char32_t kReplacement = 0xfffd;

constexpr bool is_among(char32_t unit, char32_t surrogates) {
  return (unit & ~kSurrogateBits) == surrogates;
}

char* put_utf8(char32_t character, char* out) {
  const int continuations = character < 0x80         ? 0
                            : character < 0x800      ? 1
                            : character < kFirstPair ? 2
                                                     : 3;
  const char32_t lead = continuations == 0 ? 0 : 0xff80 >> continuations;
  *out++ = static_cast<char>(lead | character >> 6 * continuations);
  for (int i = continuations - 1; i >= 0; --i) {
    *out++ = static_cast<char>(0x80 | (character >> 6 * i & 0x3f));
  }
  return out;
}

constexpr std::int64_t kRunUnits = 32;

/// Copies kRunUnits units, and returns whether they all were ASCII. The compiler vectorises it.
bool copy_ascii_run(const std::uint8_t* __restrict units, bool is_big, char* __restrict out) {
  std::uint8_t beyond_ascii = 0;
  for (std::int64_t i = 0; i < kRunUnits; ++i) {
    const std::uint8_t first = units[2 * i];
    const std::uint8_t second = units[2 * i + 1];
    beyond_ascii |= (is_big ? first : second) | ((first | second) & 0x80);
    out[i] = static_cast<char>(first | second);
  }
  return beyond_ascii == 0;
}

std::int64_t size_in_utf16(std::string_view utf8) {
  std::int64_t units = 0;
  for (const unsigned char byte : utf8) units += byte >= 0xf0 ? 2 : (byte & 0xc0) == 0x80 ? 0 : 1;
  return 2 * units;
}

}  // namespace

Text::Text(Input& input) : input_(input) {
  // No row of one byte is whole yet, so a terminal is not kept waiting.
  const auto read_until = [&](std::int64_t size) {
    while (end_ < size && !has_ended()) extend(size - end_);
  };
  read_until(2);
  if (end_ < 2) return;
  const std::string_view first = window();
  if (first == "\xff\xfe" || (first[0] != 0 && first[1] == 0)) encoding_ = Encoding::utf16_little;
  if (first == "\xfe\xff" || (first[0] == 0 && first[1] != 0)) encoding_ = Encoding::utf16_big;
  if (encoding_ == Encoding::utf8) return;

  undecoded_ = end_;
  utf16_.reserve(undecoded_);
  std::copy_n(text_.data(), undecoded_, utf16_.data());
  end_ = 0;
  decode_utf16();
}

void Text::extend(std::int64_t bytes) {
  if (has_ended()) return;
  bytes = input_.next_size(bytes);
  const auto size = static_cast<std::size_t>(bytes);
  if (encoding_ == Encoding::utf8) {
    make_room(bytes);
    end_ += input_.read({text_.text() + end_, size});
  } else {
    utf16_.reserve(undecoded_ + bytes, Device::cpu(), undecoded_);
    undecoded_ += input_.read({utf16_.text() + undecoded_, size});
    decode_utf16();
  }
}

std::string_view Text::lines() const {
  const std::string_view text = window();
  if (has_ended() && !is_cut_off()) return text;
  const bool may_go_on = text.ends_with('\r') && !has_ended();  // With an LF.
  const std::size_t whole =
      text.substr(0, text.size() - (may_go_on ? 1 : 0)).find_last_of("\r\n") + 1;
  return text.size() - whole > kLongestLine + 1 ? text : text.substr(0, whole);
}

std::int64_t Text::position() const {
  const std::int64_t held = encoding_ == Encoding::utf8 ? end_ - begin_ : size_in_utf16(window());
  return input_.position() - undecoded_ - held;
}

void Text::select(core::Range bytes) {
  if (encoding_ != Encoding::utf8)
    bytes.begin = std::min(core::round_up(bytes.begin, 2), bytes.end);
  input_.select(bytes);
  begin_ = end_ = undecoded_ = 0;
}

std::string_view Text::window() const {
  return {text_.text() + begin_, static_cast<std::size_t>(end_ - begin_)};
}

void Text::make_room(std::int64_t bytes) {
  if (begin_ > 0) std::memmove(text_.data(), text_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  text_.reserve(end_ + bytes, Device::cpu(), end_);
}

void Text::decode_utf16() {
  const std::int64_t units = undecoded_ / 2;
  make_room(3 * units);
  const std::uint8_t* const bytes = utf16_.data();
  const bool is_big = encoding_ == Encoding::utf16_big;
  const auto unit_at = [&](std::int64_t i) -> char32_t {
    return bytes[2 * i + (is_big ? 0 : 1)] << 8 | bytes[2 * i + (is_big ? 1 : 0)];
  };
  char* out = text_.text() + end_;
  std::int64_t i = 0;
  while (i < units) {
    if (units - i >= kRunUnits && copy_ascii_run(bytes + 2 * i, is_big, out)) {
      i += kRunUnits;
      out += kRunUnits;
      continue;
    }
    char32_t character = unit_at(i);
    if (is_among(character, kHighSurrogates) && i + 1 == units) break;  // Its other half may come.
    ++i;
    if (is_among(character, kHighSurrogates) && is_among(unit_at(i), kLowSurrogates)) {
      character =
          kFirstPair + ((character & kSurrogateBits) << 10 | (unit_at(i++) & kSurrogateBits));
    } else if (is_among(character, kHighSurrogates) || is_among(character, kLowSurrogates)) {
      character = kReplacement;
    }
    out = put_utf8(character, out);
  }
  end_ = out - text_.text();
  undecoded_ -= 2 * i;
  if (undecoded_ > 0) std::memmove(utf16_.data(), bytes + 2 * i, undecoded_);
}

}  // namespace griffin::cli
