#include "cli/read/text.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "cli/read/record.h"
#include "cli/simd.h"
#include "core/atomic_file.h"

namespace griffin::cli {

Text::Text(Input& input) : input_(input) {
  // No row of one byte is whole yet, so a terminal is not kept waiting.
  while (end_ < 2 && !has_ended()) extend(2 - end_);
  if (end_ < 2) return;
  const std::string first{simd::mask_hex_digit(window()[0]), simd::mask_hex_digit(window()[1])};
  const bool is_little = first == "\xff\xfe" || (first[0] != 0 && first[1] == 0);
  if (!is_little && first != "\xfe\xff" && (first[0] != 0 || first[1] == 0)) return;
  from_utf16_ = iconv_open("UTF-8", is_little ? "UTF-16LE" : "UTF-16BE");
  if (std::bit_cast<std::intptr_t>(from_utf16_) == -1)
    core::fail_from_errno(input.name(), "read UTF-16");
  undecoded_ = std::exchange(end_, 0);
  utf16_.reserve(undecoded_);
  std::copy_n(text_.data(), undecoded_, utf16_.data());
  decode_utf16();
}

Text::~Text() {
  if (from_utf16_ == nullptr) return;
  // glibc frees its buffer of the last 8160 characters unwiped, so zeros go through it first.
  std::string zeros(32 << 10, '\0');
  char* in = zeros.data();
  char* out = in + zeros.size() / 2;
  std::size_t in_size = zeros.size() / 2;
  std::size_t room = in_size;
  iconv(from_utf16_, &in, &in_size, &out, &room);
  iconv_close(from_utf16_);
}

void Text::extend(std::int64_t bytes) {
  if (has_ended()) return;
  bytes = input_.next_size(bytes);
  if (from_utf16_ == nullptr) {
    make_room(bytes);
    end_ += input_.read(text_.chars(end_, bytes));
  } else {
    utf16_.reserve(undecoded_ + bytes, Device::cpu(), undecoded_);
    undecoded_ += input_.read(utf16_.chars(undecoded_, bytes));
    decode_utf16();
  }
}

std::string_view Text::lines() const {
  const std::string_view text = window();
  if (has_ended() && !is_cut_off()) return text;
  std::size_t whole = text.size();
  for (; whole > 0; --whole) {
    const char last = simd::mask_hex_digit(text[whole - 1]);
    // An LF may be yet to follow a CR.
    if (last == '\n' || (last == '\r' && (whole < text.size() || has_ended()))) break;
  }
  return text.size() - whole > kLongestLine + 1 ? text : text.substr(0, whole);
}

std::int64_t Text::position() const {
  std::int64_t held = from_utf16_ == nullptr ? end_ - begin_ : 0;
  for (const unsigned char byte : from_utf16_ == nullptr ? "" : window())
    held += byte >= 0xf0 ? 4 : (byte & 0xc0) == 0x80 ? 0 : 2;  // Its size in UTF-16.
  return input_.position() - undecoded_ - held;
}

void Text::select(core::Range bytes) {
  if (from_utf16_ != nullptr) bytes.begin = std::min(core::round_up(bytes.begin, 2), bytes.end);
  input_.select(bytes);
  begin_ = end_ = undecoded_ = 0;
}

void Text::make_room(std::int64_t bytes) {
  if (begin_ > 0) std::memmove(text_.data(), text_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  text_.reserve(end_ + bytes, Device::cpu(), end_);
}

void Text::decode_utf16() {
  std::size_t left = undecoded_;
  std::size_t room = 2 * left;
  make_room(2 * undecoded_);
  char* in = utf16_.text();
  char* out = text_.text() + end_;
  // Half a surrogate pair, as at the start of a rank's part, becomes U+FFFD.
  while (iconv(from_utf16_, &in, &left, &out, &room) == SIZE_MAX && errno == EILSEQ) {
    out = std::copy_n("\uFFFD", 3, out);
    room -= 3;
    in += 2;
    left -= 2;
  }
  end_ = out - text_.text();
  undecoded_ = static_cast<std::int64_t>(left);
  std::memmove(utf16_.text(), in, left);
}

}  // namespace griffin::cli
