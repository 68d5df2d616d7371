#pragma once

#include <iconv.h>

#include <string_view>

#include "cli/read/input.h"
#include "cli/secret_buffer.h"

namespace griffin::cli {

/// A window on an input's text, in UTF-8 even if the input is in UTF-16.
class Text {
 public:
  explicit Text(Input& input);  ///< Waits for the first bytes, which tell the encoding.
  Text(const Text&) = delete;
  Text& operator=(const Text&) = delete;
  ~Text();

  /// Adds about `bytes` of the input to the window, or what a pipe has ready.
  void extend(std::int64_t bytes);

  [[nodiscard]] std::string_view window() const {
    return {text_.text() + begin_, static_cast<std::size_t>(end_ - begin_)};
  }

  /// The window's lines that have certainly ended. One that is too long comes cut off.
  [[nodiscard]] std::string_view lines() const;

  /// Takes `size` bytes off the front of the window.
  void drop(std::size_t size) { begin_ += static_cast<std::int64_t>(size); }

  /// Whether no more lines will come.
  [[nodiscard]] bool has_ended() const { return input_.has_ended(); }

  /// Whether it ended within a character, and so within a line that `lines` leaves out.
  [[nodiscard]] bool is_cut_off() const { return has_ended() && undecoded_ > 0; }

  /// Where in the input the window starts.
  [[nodiscard]] std::int64_t position() const;

  /// Empties the window, and goes on with the characters that start in these bytes of a file.
  void select(core::Range bytes);

 private:
  void make_room(std::int64_t bytes);
  void decode_utf16();

  Input& input_;
  iconv_t from_utf16_ = nullptr;  ///< Null for UTF-8.
  SecretBuffer text_;
  std::int64_t begin_ = 0;
  std::int64_t end_ = 0;
  SecretBuffer utf16_;
  std::int64_t undecoded_ = 0;  ///< Bytes in `utf16_`.
};

}  // namespace griffin::cli
