#include "cli/output.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>

#include "core/fail.h"

namespace griffin::cli {
namespace {

using core::fail_from_errno;

/// For Ctrl-C, and for a launcher that ends the other ranks after one has died.
void remove_on_signals(const std::filesystem::path& draft) {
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

Output::Output(const std::string& path, Secrecy secrecy, std::optional<SharedDraft> shared)
    : name_(path == "-" ? "standard output" : path) {
  struct stat old {};
  const bool exists = path != "-" && stat(path.c_str(), &old) == 0;
  if (path == "-" || !core::AtomicFile::can_replace(path)) {
    stream_ = open_in_place(path, name_, old.st_mode, shared.has_value());
    return;
  }
  replaces_data_ = exists && old.st_size > 0;
  draft_.emplace(
      path, core::DraftOptions{.owner_only = secrecy == Secrecy::owner_only,
                               .name = shared ? core::AtomicFile::draft_name(shared->number) : "",
                               .exists = shared && !shared->is_made_here,
                               .on_named = remove_on_signals});
}

void Output::write(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(descriptor(), text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EPIPE) {
      throw ClosedPipe();
    } else if (errno == EAGAIN) {
      pollfd watch{.fd = descriptor(), .events = POLLOUT, .revents = 0};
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
  if (draft_) fcntl(descriptor(), F_SETLKW, &lock);
  if (lseek(descriptor(), position, SEEK_SET) < 0) fail_from_errno(name_, "write");
  write(text);
  lock.l_type = F_UNLCK;
  if (draft_) fcntl(descriptor(), F_SETLK, &lock);
}

void Output::flush() {
  if (draft_) draft_->flush();
}

void Output::commit() {
  if (draft_) draft_->commit();
}

}  // namespace griffin::cli
