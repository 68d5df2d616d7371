#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "griffin/ec.h"

namespace griffin::cli {

/// How a file spells its scalars. Points are in hex, unless the file is binary.
enum class Spelling : std::uint8_t {
  hex64,  ///< Exactly 64 digits: the only spelling that needs no telling.
  hex,    ///< Up to 64 digits.
  dec,    ///< Below 2^256.
  bin,    ///< Packed big-endian rows.
};

/// What the user has said of an input.
struct ReadOptions {
  bool has_point = false;  ///< What each row holds. With both, the point comes first.
  bool has_scalar = true;
  std::string_view scalar_name = "key";  ///< What the user calls the scalar.
  Spelling spelling = Spelling::hex64;
  std::optional<ec::Format> point_format{};  ///< Of a binary input.

  /// Each is a name in the header, or a position from 1.
  std::optional<std::string> point_column{};
  std::optional<std::string> scalar_column{};
  std::optional<std::string> kept_column{};

  std::optional<char> delimiter{};
  std::optional<bool> has_header{};
  bool marks_invalid = false;  ///< Whether reading goes on after an invalid row.

  [[nodiscard]] int operands() const { return has_point && has_scalar ? 2 : 1; }
  [[nodiscard]] const char* column_options() const {
    return operands() == 2 ? "--point-column and --scalar-column" : "--column";
  }
};

}  // namespace griffin::cli
