/// Lines of text, which may end in LF, CRLF or CR.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

namespace griffin::cli {

inline constexpr std::size_t kLongestLine = 1'000'000;

/// Takes the lines of a text one by one, without their endings.
class Lines {
 public:
  explicit Lines(std::string_view text) : text_(text), line_feed_(find_line_feed()) {}

  [[nodiscard]] bool done() const { return position_ >= text_.size(); }

  std::string_view next() {
    // Remembered, so that a text with only CRs is not searched to its end for every line.
    if (line_feed_ < position_) line_feed_ = find_line_feed();
    std::string_view line = text_.substr(position_, line_feed_ - position_);
    line = line.substr(0, line.find('\r'));
    position_ += line.size() + 1;
    if (position_ == line_feed_) ++position_;
    return line;
  }

 private:
  [[nodiscard]] std::size_t find_line_feed() const {
    return std::min(text_.find('\n', position_), text_.size() + 1);
  }

  std::string_view text_;
  std::size_t position_ = 0;
  std::size_t line_feed_;  ///< The next one, or past the end.
};

/// Where the line that holds `text[position]` ends, its ending included.
inline std::size_t end_of_line(std::string_view text, std::size_t position) {
  const std::size_t ending = text.find_first_of("\r\n", position);
  if (ending == std::string_view::npos) return text.size();
  return ending + (text.substr(ending).starts_with("\r\n") ? 2 : 1);
}

/// The size of the lines that have certainly ended, in a text that may go on.
inline std::size_t size_of_whole_lines(std::string_view text) {
  if (text.ends_with('\r')) text.remove_suffix(1);  // An LF may follow.
  const std::size_t ending = text.find_last_of("\r\n");
  return ending == std::string_view::npos ? 0 : ending + 1;
}

}  // namespace griffin::cli
