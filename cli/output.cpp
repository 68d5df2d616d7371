#include "cli/output.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <random>

#include "cli/messages.h"
#include "core/fail.h"

namespace griffin::cli {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kOwnerOnly = 0600;
constexpr mode_t kEveryone = 0666;
constexpr mode_t kPermissionBits = 0777;

/// The file that `path` leads to, which need not exist. Empty if the way leads through /proc, as
/// that of /dev/stdout does: such a name stands for a file that somebody has opened for us.
fs::path follow_links(const std::string& path) {
  fs::path target = fs::absolute(path);
  while (fs::is_symlink(target)) {
    const fs::path folder = fs::canonical(target.parent_path());
    if (folder.string().starts_with("/proc/")) return {};
    target = folder / fs::read_symlink(target);
  }
  return target;
}

fs::path draft_name_beside(const fs::path& target) {
  return target.parent_path() / fmt::format("griffin-{:08x}.partial", std::random_device()());
}

std::string link_to(const File& file) { return fmt::format("/proc/self/fd/{}", file.descriptor()); }

}  // namespace

Output::Output(const std::string& path, Secrecy secrecy,
               const std::vector<std::optional<FileIdentity>>& inputs)
    : name_(path == "-" ? "standard output" : path) {
  if (path.empty()) core::fail("--output", "the file's name is empty");
  struct stat old {};
  const bool exists = (path == "-" ? fstat(STDOUT_FILENO, &old) : stat(path.c_str(), &old)) == 0;
  if (!exists && errno != ENOENT) fail_from_errno(name_, "write");
  if (identity_of(old) && std::count(inputs.begin(), inputs.end(), identity_of(old)) > 0) {
    core::fail(name_, "this file is also an input, which would be lost");
  }

  if (path != "-" && (!exists || S_ISREG(old.st_mode))) target_ = follow_links(path);
  if (target_.empty()) {
    file_ = File(path == "-" ? dup(STDOUT_FILENO) : open(path.c_str(), O_WRONLY | O_APPEND));
    if (!file_.is_open()) fail_from_errno(name_, "write");
    return;
  }

  // Renaming would replace even a file that is marked read-only.
  if (exists && access(path.c_str(), W_OK) != 0) fail_from_errno(name_, "write");
  const bool is_secret = secrecy == Secrecy::owner_only;
  open_draft(is_secret || exists ? kOwnerOnly : kEveryone);
  // Some file systems have no modes to keep, so a failure is none of the user's concern.
  if (exists && !is_secret) fchmod(file_.descriptor(), old.st_mode & kPermissionBits);
}

Output::~Output() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void Output::open_draft(mode_t mode) {
  // A file with no name vanishes even if the process is killed. Not every file system has them.
  file_ = File(open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY, mode));
  if (file_.is_open() && access(link_to(file_).c_str(), F_OK) == 0) return;
  const fs::path draft = draft_name_beside(target_);
  file_ = File(open(draft.c_str(), O_CREAT | O_EXCL | O_WRONLY, mode));
  if (!file_.is_open()) fail_from_errno(name_, "create a file in its folder");
  draft_ = draft;
}

void Output::write(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(file_.descriptor(), text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EPIPE) {
      throw ClosedPipe();
    } else if (errno == EAGAIN) {
      pollfd watch{.fd = file_.descriptor(), .events = POLLOUT, .revents = 0};
      poll(&watch, 1, -1);
    } else if (errno != EINTR) {
      fail_from_errno(name_, "write");
    }
  }
}

void Output::commit() {
  if (target_.empty()) return;
  if (fsync(file_.descriptor()) != 0) fail_from_errno(name_, "write");
  if (draft_.empty()) {
    const fs::path draft = draft_name_beside(target_);
    if (linkat(AT_FDCWD, link_to(file_).c_str(), AT_FDCWD, draft.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      fail_from_errno(name_, "create a file in its folder");
    }
    draft_ = draft;
  }
  if (std::rename(draft_.c_str(), target_.c_str()) != 0) fail_from_errno(name_, "replace");
  draft_.clear();
}

}  // namespace griffin::cli
