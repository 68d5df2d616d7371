#include "cli/output.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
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

fs::path draft_name_beside(const fs::path& target, std::uint32_t number = std::random_device()()) {
  return target.parent_path() / fmt::format("griffin-{:08x}.partial", number);
}

/// For Ctrl-C, and for a launcher that ends the other ranks after one has died.
void remove_on_signals(const fs::path& draft) {
  static std::array<char, PATH_MAX> name;
  name[draft.native().copy(name.data(), name.size() - 1)] = '\0';
  const auto remove_and_die = [](int signal) {
    unlink(name.data());
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  };
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    if (std::signal(signal, remove_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

std::string link_to(const core::Descriptor& file) {
  return fmt::format("/proc/self/fd/{}", file.number());
}

/// As far as it can: only root may give a file away, and some file systems have no modes.
void copy_access(const struct stat& old, const core::Descriptor& file) {
  constexpr auto kSameOwner = static_cast<uid_t>(-1);
  for (const uid_t owner : {old.st_uid, kSameOwner}) {
    if (fchown(file.number(), owner, old.st_gid) == 0) break;
  }
  fchmod(file.number(), old.st_mode & kPermissionBits);
}

/// For standard output, a device or a FIFO.
core::Descriptor open_in_place(const std::string& path, const std::string& name, mode_t mode,
                               bool shared) {
  const bool has_places = path != "-" && (S_ISCHR(mode) || S_ISBLK(mode));
  if (shared && !has_places) {
    core::fail(name, "MPI ranks cannot share it; give -o and a file that all can reach");
  }
  const int flags = O_WRONLY | (shared ? 0 : O_APPEND);
  core::Descriptor file(path == "-" ? dup(STDOUT_FILENO) : open(path.c_str(), flags));
  if (!file.is_open()) fail_from_errno(name, "write");
  return file;
}

}  // namespace

Output::Output(const std::string& path, Secrecy secrecy,
               const std::vector<std::optional<FileIdentity>>& inputs,
               std::optional<SharedDraft> shared)
    : name_(path == "-" ? "standard output" : path) {
  struct stat old {};
  const bool exists = (path == "-" ? fstat(STDOUT_FILENO, &old) : stat(path.c_str(), &old)) == 0;
  if (!exists && errno != ENOENT) fail_from_errno(name_, "write");
  if (identity_of(old) && std::count(inputs.begin(), inputs.end(), identity_of(old)) > 0) {
    core::fail(name_, "this file is also an input, which would be lost");
  }

  if (path != "-" && (!exists || S_ISREG(old.st_mode))) target_ = follow_links(path);
  if (target_.empty()) {
    file_ = open_in_place(path, name_, old.st_mode, shared.has_value());
    return;
  }

  // Renaming would replace even a file that is marked read-only.
  if (exists && access(path.c_str(), W_OK) != 0) fail_from_errno(name_, "write");
  replaces_data_ = exists && old.st_size > 0;
  const bool is_secret = secrecy == Secrecy::owner_only;
  open_draft(is_secret || exists ? kOwnerOnly : kEveryone, shared);
  if (exists && !is_secret) copy_access(old, file_);
}

Output::~Output() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void Output::open_draft(mode_t mode, std::optional<SharedDraft> shared) {
  if (!shared) {
    // A file with no name vanishes even if the process is killed. Not every file system has them.
    file_ = core::Descriptor(open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY, mode));
    if (file_.is_open() && access(link_to(file_).c_str(), F_OK) == 0) return;
  }
  const fs::path draft =
      shared ? draft_name_beside(target_, shared->number) : draft_name_beside(target_);
  const bool creates = !shared || shared->is_made_here;
  remove_on_signals(draft);
  file_ = core::Descriptor(open(draft.c_str(), O_WRONLY | (creates ? O_CREAT | O_EXCL : 0), mode));
  if (!file_.is_open()) {
    fail_from_errno(name_, creates ? "create a file in its folder"
                                   : "reach the first rank's file in its folder");
  }
  draft_ = draft;
}

void Output::write(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(file_.number(), text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EPIPE) {
      throw ClosedPipe();
    } else if (errno == EAGAIN) {
      pollfd watch{.fd = file_.number(), .events = POLLOUT, .revents = 0};
      poll(&watch, 1, -1);
    } else if (errno != EINTR) {
      fail_from_errno(name_, "write");
    }
  }
}

void Output::write_at(std::int64_t position, std::string_view text) {
  if (text.empty()) return;
  // Only under a lock does NFS keep two machines' writes to one page apart. Others may refuse it.
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_start = position;
  lock.l_len = std::ssize(text);
  if (!target_.empty()) fcntl(file_.number(), F_SETLKW, &lock);
  if (lseek(file_.number(), position, SEEK_SET) < 0) fail_from_errno(name_, "write");
  write(text);
  lock.l_type = F_UNLCK;
  if (!target_.empty()) fcntl(file_.number(), F_SETLK, &lock);
}

void Output::flush() {
  if (!target_.empty() && fsync(file_.number()) != 0) fail_from_errno(name_, "write");
}

void Output::commit() {
  if (target_.empty()) return;
  flush();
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
