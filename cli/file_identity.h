#pragma once

#include <sys/stat.h>

#include <optional>

namespace griffin::cli {

/// The same for every name of one regular file.
struct FileIdentity {
  dev_t device = 0;
  ino_t inode = 0;

  friend bool operator==(const FileIdentity&, const FileIdentity&) = default;
};

/// Pipes and devices have none: a terminal may well be both input and output.
inline std::optional<FileIdentity> identity_of(const struct stat& status) {
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return FileIdentity{status.st_dev, status.st_ino};
}

}  // namespace griffin::cli
