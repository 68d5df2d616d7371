#include "cli/read/masked.h"

#include "cli/read/values.h"
#include "cli/simd.h"

namespace griffin::cli {

std::string_view Masked::assign(std::string_view lines, Spelling spelling) {
  lines_ = lines;
  copy_.reserve(std::ssize(lines));
  char* const copy = copy_.text();
  const std::string_view text(copy, lines.size());
  simd::mask_hex_digits(lines, copy);
  for (std::size_t start = 0, end = 0; (start = text.find('0', end)) != std::string_view::npos;) {
    for (end = start; text.substr(end).starts_with("00000000");) end += 8;
    end = std::min(text.find_first_not_of('0', end), text.size());
    // Words, short numbers and the prefix of a SEC 1 point are part of the layout.
    const std::size_t size = end - start;
    const bool is_sec1 =
        (size == kCompressedDigits || size == kUncompressedDigits) && has_at(lines, start, "0");
    const std::size_t shown = size < kShortestSecret ? size : is_sec1 ? 2 : 0;
    if (spelling == Spelling::dec && !is_secret_decimal(lines.substr(start, size)))
      std::fill_n(copy + start, size, 'a');
    std::copy_n(lines.data() + start, shown, copy + start);
    core::declassify(copy + start, shown);
  }
  // A no-break space and a byte-order mark count as spaces.
  for (const std::string_view space : {"\xc2\xa0", "\xef\xbb\xbf"}) {
    for (std::size_t at = 0; (at = text.find(space, at)) != std::string_view::npos;) {
      std::fill_n(copy + at, space.size(), ' ');
    }
  }
  return text;
}

}  // namespace griffin::cli
