#include "cli/messages.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <string>

#include "cli/read/values.h"

namespace griffin::cli {

void print_message(std::string_view message) {
  constexpr std::size_t kLongestShown = 29;  // A mini private key has 30 characters.
  std::string line = "griffin: ";
  while (!message.empty()) {
    const std::size_t run =
        std::find_if_not(message.begin(), message.end(), is_alphanumeric) - message.begin();
    const std::string_view piece = message.substr(0, std::max<std::size_t>(run, 1));
    line += run > kLongestShown ? fmt::format("<{} characters>", run) : std::string(piece);
    message.remove_prefix(piece.size());
  }
  std::fputs((line + '\n').c_str(), stderr);
}

std::string counted(std::int64_t count, std::string_view thing) {
  return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

}  // namespace griffin::cli
