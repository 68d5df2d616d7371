#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>

#include "core/atomic_file.h"
#include "core/descriptor.h"

namespace griffin::cli {

/// Whoever read the output has gone, as `head` does.
class ClosedPipe : public std::exception {};

enum class Secrecy : std::uint8_t { none, owner_only };

/// A draft that several processes write, each at places of its own. One makes it and commits it.
struct SharedDraft {
  std::uint32_t number = 0;  ///< Random, for its name.
  bool is_made_here = false;
};

/// Where results go, unbuffered. A regular file is written beside its target, which stays as it was
/// until `commit`. Standard output, a device or a FIFO is written in place.
class Output {
 public:
  /// "-" is standard output.
  explicit Output(const std::string& path = "-", Secrecy secrecy = Secrecy::none,
                  std::optional<SharedDraft> shared = std::nullopt);

  [[nodiscard]] bool is_terminal() const { return isatty(descriptor()) != 0; }

  /// Whether `commit` would replace a file that is not empty.
  [[nodiscard]] bool replaces_data() const { return replaces_data_; }

  void write(std::string_view text);
  void write_at(std::int64_t position, std::string_view text);

  /// Waits until the draft is on its disk.
  void flush();
  void commit();

 private:
  [[nodiscard]] int descriptor() const {
    return (draft_ ? draft_->descriptor() : stream_).number();
  }

  std::string name_;
  std::optional<core::AtomicFile> draft_;
  core::Descriptor stream_;  ///< Open when writing in place.
  bool replaces_data_ = false;
};

}  // namespace griffin::cli
