#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "cli/secret_buffer.h"

namespace griffin::cli {

/// Spells values of one size as lines of lower-case hex, on all threads.
class Formatter {
 public:
  explicit Formatter(std::int64_t value_size) : value_size_(value_size) {}

  /// The text is valid until the next call.
  std::string_view format(std::span<const std::uint8_t> values);

 private:
  std::int64_t value_size_;
  SecretBuffer text_;
};

}  // namespace griffin::cli
