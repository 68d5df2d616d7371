/// Parsing JSON that nobody has vouched for, for code that edits the document. To read one, json.h
/// is simpler and compiles faster.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <stdexcept>
#include <string>
#include <string_view>

namespace griffin::core {

/// Bounds the recursion that copying or writing a document takes.
inline constexpr int kMostJsonDepth = 64;
/// Enough for 250,000 tensors. Without a limit, 100 MB of text could take gigabytes.
inline constexpr std::int64_t kMostJsonValues = 1 << 21;

/// `what()` is worded to follow a file's name: "is nested too deeply". It never quotes the text.
class BadJson : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t { syntax, too_deep, too_many_values };

  BadJson(Kind kind, const std::string& message, std::string detail = {})
      : std::runtime_error(message), kind(kind), detail(std::move(detail)) {}

  Kind kind;
  std::string detail;  ///< The parser's account of a syntax error, which does quote the text.
};

/// Skips a byte order mark. Of two members with one key the last counts, as in Python. Text past a
/// limit is refused before any of the document is built.
nlohmann::json parse_json(std::string_view text, int most_depth = kMostJsonDepth);

}  // namespace griffin::core
