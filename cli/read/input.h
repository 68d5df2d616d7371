#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "core/descriptor.h"
#include "core/partition.h"

namespace griffin::cli {

/// Throws the error in errno.
[[noreturn]] void fail_to_open(const std::string& path);

/// The bytes of a file or of standard input. They pass through no buffer but the caller's.
class Input {
 public:
  explicit Input(const std::string& path);  ///< "-" is standard input.

  [[nodiscard]] const std::string& name() const { return name_; }

  /// Known only for a regular file.
  [[nodiscard]] std::optional<std::int64_t> size() const { return size_; }
  [[nodiscard]] std::int64_t position() const { return position_; }
  [[nodiscard]] bool has_ended() const { return ended_; }
  [[nodiscard]] double seconds_reading() const { return seconds_; }

  /// The buffer to offer `read` for about `bytes`. It takes in a short rest of a file too.
  [[nodiscard]] std::int64_t next_size(std::int64_t bytes) const;

  /// Reads until `buffer` is full, the input ends, or a pipe has kept its bytes waiting. Returns
  /// how many there are.
  std::int64_t read(std::span<char> buffer);

  /// Goes on with these bytes of a regular file, and ends after them.
  void select(core::Range bytes);

  /// From any thread: makes a `read` that waits for a pipe throw, now or later.
  void interrupt() const;

 private:
  std::int64_t read_file(std::span<char> buffer);
  std::int64_t read_stream(std::span<char> buffer);

  std::string name_;
  core::Descriptor file_;
  core::Descriptor interruption_;
  std::int64_t origin_ = 0;  ///< Standard input may start within its file.
  std::optional<std::int64_t> size_;
  std::int64_t position_ = 0;
  std::int64_t end_ = 0;
  bool ended_ = false;
  double seconds_ = 0;
};

}  // namespace griffin::cli
