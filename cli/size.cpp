#include "cli/size.h"

#include <cctype>
#include <charconv>
#include <cmath>
#include <string>

namespace griffin::cli {
namespace {

std::optional<double> bytes_in(std::string_view lower_case_unit) {
  if (lower_case_unit.empty() || lower_case_unit == "b") return 1;
  const std::size_t prefix = std::string_view("kmgt").find(lower_case_unit.front());
  const std::string_view rest = lower_case_unit.substr(1);
  if (prefix == std::string_view::npos) return std::nullopt;
  if (rest == "b") return std::pow(1000, prefix + 1);
  if (rest.empty() || rest == "ib") return std::pow(1024, prefix + 1);
  return std::nullopt;
}

}  // namespace

std::optional<std::int64_t> parse_size(std::string_view text) {
  double number = 0;  // It stays so if there is none.
  const char* const end = std::from_chars(text.begin(), text.end(), number).ptr;
  std::string unit;
  for (const unsigned char letter : std::string_view(end, text.end())) {
    if (letter != ' ') unit += static_cast<char>(std::tolower(letter));
  }
  const double bytes = number * bytes_in(unit).value_or(0);
  if (bytes >= 1 && bytes < 0x1p63) return static_cast<std::int64_t>(bytes);
  return std::nullopt;
}

}  // namespace griffin::cli
