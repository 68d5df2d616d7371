#include "core/atomic_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <optional>
#include <random>

namespace griffin::core {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCreate = "create a file in its folder";

std::optional<struct stat> status_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) return status;
  if (errno != ENOENT) fail_from_errno(path, "write");
  return std::nullopt;
}

/// The regular file that `path` leads to, which need not exist. Empty for any other kind, and if
/// the way leads through /proc: such a name stands for a file that somebody has opened for us.
fs::path replaceable_target(const std::string& path) try {
  if (const auto old = status_of(path); old && !S_ISREG(old->st_mode)) return {};
  fs::path target = fs::absolute(path);
  while (fs::is_symlink(target)) {
    const fs::path folder = fs::canonical(target.parent_path());
    if (folder.string().starts_with("/proc/")) return {};
    target = folder / fs::read_symlink(target);
  }
  return target;
} catch (const fs::filesystem_error& error) {
  throw FileError(path, "write", error.code());
}

std::string random_draft_name() { return AtomicFile::draft_name(std::random_device()()); }

std::string link_to(const Descriptor& file) {
  return fmt::format("/proc/self/fd/{}", file.number());
}

/// Failures are ignored: only root may change an owner, and some file systems have no modes.
void copy_access(const struct stat& old, const Descriptor& file) {
  constexpr auto kSameOwner = static_cast<uid_t>(-1);
  for (const uid_t owner : {old.st_uid, kSameOwner}) {
    if (fchown(file.number(), owner, old.st_gid) == 0) break;
  }
  fchmod(file.number(), old.st_mode & 0777);
}

}  // namespace

FileError::FileError(std::string_view name, std::string_view action, std::error_code cause)
    : Error(ErrorCode::io, fmt::format("{}: cannot {}: {}", name, action, cause.message())),
      cause(cause) {}

void fail_from_errno(std::string_view name, std::string_view action) {
  const std::error_code cause(errno, std::generic_category());
  throw FileError(name, action, cause);
}

bool AtomicFile::can_replace(const std::string& path) { return !replaceable_target(path).empty(); }

std::string AtomicFile::draft_name(std::uint32_t number) {
  return fmt::format("griffin-{:08x}.partial", number);
}

AtomicFile::AtomicFile(const std::string& path, const DraftOptions& options)
    : name_(path), target_(replaceable_target(path)) {
  if (target_.empty()) {
    throw FileError(name_, "replace", std::make_error_code(std::errc::not_supported));
  }
  const std::optional<struct stat> old = status_of(path);
  // Renaming would replace even a file that is marked read-only.
  if (old && access(path.c_str(), W_OK) != 0) fail_from_errno(name_, "write");
  open_draft(options.owner_only || old ? 0600 : 0666, options);
  if (old && !options.owner_only) copy_access(*old, file_);
}

AtomicFile::~AtomicFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void AtomicFile::open_draft(mode_t mode, const DraftOptions& options) {
  constexpr int kFlags = O_WRONLY | O_CLOEXEC;
  const fs::path folder = target_.parent_path();
  if (options.name.empty()) {
    file_ = Descriptor(open(folder.c_str(), kFlags | O_TMPFILE, mode));
    if (file_.is_open() && access(link_to(file_).c_str(), F_OK) == 0) return;
  }
  const fs::path draft = folder / (options.name.empty() ? random_draft_name() : options.name);
  if (options.on_named) options.on_named(draft);
  const int number = open(draft.c_str(), kFlags | (options.exists ? 0 : O_CREAT | O_EXCL), mode);
  if (number < 0) {
    fail_from_errno(name_, options.exists ? "reach the first rank's file in its folder" : kCreate);
  }
  file_ = Descriptor(number);
  draft_ = draft;
}

void AtomicFile::write(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(file_.number(), text.data(), text.size());
    if (written < 0 && errno != EINTR) fail_from_errno(name_, "write");
    if (written > 0) text.remove_prefix(written);
  }
}

void AtomicFile::flush() {
  if (fsync(file_.number()) != 0) fail_from_errno(name_, "write");
}

void AtomicFile::commit() {
  flush();
  if (draft_.empty()) {
    // A link cannot replace a file, so the draft gets a name of its own first.
    const fs::path draft = target_.parent_path() / random_draft_name();
    if (linkat(AT_FDCWD, link_to(file_).c_str(), AT_FDCWD, draft.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      fail_from_errno(name_, kCreate);
    }
    draft_ = draft;
  }
  if (std::rename(draft_.c_str(), target_.c_str()) != 0) fail_from_errno(name_, "replace");
  draft_.clear();
}

}  // namespace griffin::core
