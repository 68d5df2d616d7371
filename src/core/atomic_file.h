/// Replacing a file atomically: readers, and whoever looks after a crash, find all of the old
/// contents or all of the new.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <system_error>

#include "core/descriptor.h"
#include "griffin/error.h"

namespace griffin::core {

/// Reads "name: cannot action: reason", and has the code `io`.
class FileError : public Error {
 public:
  FileError(std::string_view name, std::string_view action, std::error_code cause);

  std::error_code cause;
};

/// Throws the FileError for a system call that has just failed.
[[noreturn]] void fail_from_errno(std::string_view name, std::string_view action);

struct DraftOptions {
  /// Mode 0600. Otherwise the old file's mode and, where allowed, owner carry over, and a new file
  /// follows the umask.
  bool owner_only = false;
  /// The draft's file name, for one that other processes must find. By default it has no name
  /// where the file system allows, so that it vanishes even if the process is killed.
  std::string name{};
  /// Opens the draft of that name which another process has made, and will commit.
  bool exists = false;
  /// Told the path of a named draft before it is opened, so that a program can remove it on a
  /// signal. A library installs no handlers.
  std::function<void(const std::filesystem::path&)> on_named{};
};

/// A draft in the target's folder. The target stays as it was until `commit`, and without one the
/// draft is removed. Failures throw a FileError.
class AtomicFile {
 public:
  /// Symbolic links are followed, and stay. A target that is read-only is refused.
  explicit AtomicFile(const std::string& path, const DraftOptions& options = {});
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Whether `path` leads to a regular file, or to none yet. A device, a FIFO or a name such as
  /// /dev/stdout can only be written in place.
  static bool can_replace(const std::string& path);

  /// A `DraftOptions::name` of the usual form, "griffin-NUMBER.partial".
  static std::string draft_name(std::uint32_t number);

  [[nodiscard]] const Descriptor& descriptor() const { return file_; }

  void write(std::string_view text);

  /// Waits until the draft is on its disk.
  void flush();

  /// Flushes, and renames the draft over the target.
  void commit();

 private:
  void open_draft(mode_t mode, const DraftOptions& options);

  std::string name_;
  std::filesystem::path target_;
  std::filesystem::path draft_;  ///< Empty while the draft has no name.
  Descriptor file_;
};

}  // namespace griffin::core
