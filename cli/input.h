#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cli/file.h"
#include "cli/secret_buffer.h"

namespace griffin::cli {

/// A file or standard input, read in blocks of whole lines. The text passes through no buffer but
/// this one, which is wiped.
class Input {
 public:
  /// "-" is standard input.
  explicit Input(const std::string& path);

  /// For messages.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string name_line(std::int64_t line) const {
    return name_ + ", line " + std::to_string(line);
  }

  [[nodiscard]] std::optional<FileIdentity> identity() const { return identity_; }

  /// The next lines, valid until the next call, or an empty text at the end. A line longer than
  /// kLongestLine may come cut off. `most_bytes` must be well above that limit, and never shrink.
  std::string_view next_block(std::int64_t most_bytes);

  /// The share of the input that has been returned. It is unknown for a pipe that is still open.
  [[nodiscard]] std::optional<double> share_read() const;

 private:
  /// Reads until `most_bytes` are held, the input ends, or a pipe has kept its lines waiting.
  void fill(std::int64_t most_bytes);
  [[nodiscard]] bool becomes_readable(int milliseconds) const;

  std::string name_;
  File file_;
  std::optional<FileIdentity> identity_;
  std::int64_t file_size_ = 0;  ///< Zero where it is unknown.
  std::int64_t total_returned_ = 0;
  bool ended_ = false;

  SecretBuffer buffer_;
  std::int64_t capacity_ = 0;
  std::int64_t held_ = 0;
  std::int64_t returned_ = 0;  ///< Of the bytes held, those in the last block.
};

}  // namespace griffin::cli
