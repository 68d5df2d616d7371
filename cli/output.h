#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/file.h"

namespace griffin::cli {

/// Whoever read the output has gone, as `head` does.
class ClosedPipe : public std::exception {};

enum class Secrecy : std::uint8_t { none, owner_only };

/// Where results go, unbuffered. A regular file is written beside its target, which stays as it was
/// until `commit`. Standard output, a device or a FIFO is written in place.
class Output {
 public:
  /// "-" is standard output. Refuses to write to any of `inputs`.
  explicit Output(const std::string& path = "-", Secrecy secrecy = Secrecy::none,
                  const std::vector<std::optional<FileIdentity>>& inputs = {});
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  void write(std::string_view text);
  void commit();

 private:
  void open_draft(mode_t mode);

  std::string name_;
  File file_;
  std::filesystem::path target_;  ///< Empty when writing in place.
  std::filesystem::path draft_;   ///< Empty while the draft has no name.
};

}  // namespace griffin::cli
