#include "cli/read/input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>

#include "cli/read/looks.h"
#include "cli/shares.h"
#include "core/atomic_file.h"
#include "core/fail.h"
#include "core/stopwatch.h"

namespace griffin::cli {

using core::fail_from_errno;

void fail_to_open(const std::string& path) {
  if (errno != ENOENT || !could_be_key(path)) fail_from_errno(path, "open");
  core::fail(ErrorCode::io, path,
             "no such file. Keys are read from a file or standard input, because other "
             "users and the shell's history can see arguments");
}

Input::Input(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY)) {
  struct stat status {};
  if (!file_.is_open() || fstat(file_.number(), &status) != 0) fail_to_open(name_);
  if (S_ISREG(status.st_mode)) origin_ = lseek(file_.number(), 0, SEEK_CUR);
  // The files of /proc and the like claim to be empty.
  if (S_ISREG(status.st_mode) && status.st_size > origin_) {
    size_ = end_ = status.st_size - origin_;
    lseek(file_.number(), 0, SEEK_END);  // Where whoever shares standard input expects it.
  } else {
    interruption_ = core::Descriptor(eventfd(0, 0));
    if (!interruption_.is_open()) fail_from_errno(name_, "read");
  }
}

std::int64_t Input::next_size(std::int64_t bytes) const {
  const std::int64_t rest = end_ - position_;
  return size_ && rest <= bytes + bytes / 32 ? rest : bytes;
}

std::int64_t Input::read(std::span<char> buffer) {
  const core::Stopwatch stopwatch(seconds_);
  const std::int64_t bytes = size_ ? read_file(buffer) : read_stream(buffer);
  position_ += bytes;
  return bytes;
}

void Input::select(core::Range bytes) {
  position_ = bytes.begin;
  end_ = bytes.end;
  ended_ = position_ == end_;
}

void Input::interrupt() const {
  if (interruption_.is_open()) eventfd_write(interruption_.number(), 1);
}

std::int64_t Input::read_file(std::span<char> buffer) {
  constexpr std::int64_t kLeastBytesAThread = 512 << 10;  // One thread could not feed a GPU.
  const std::int64_t total = std::min<std::int64_t>(std::ssize(buffer), end_ - position_);
  for_each_share(total, kLeastBytesAThread, [&](core::Range share) {
    while (share.size() > 0) {
      const ssize_t bytes = pread(file_.number(), buffer.data() + share.begin, share.size(),
                                  origin_ + position_ + share.begin);
      if (bytes == 0) core::fail(ErrorCode::io, name_, "the file shrank while it was being read");
      if (bytes < 0 && errno != EINTR) fail_from_errno(name_, "read");
      share.begin += std::max<ssize_t>(bytes, 0);
    }
  });
  ended_ = position_ + total == end_;
  char beyond = 0;
  if (position_ + total == size_ && pread(file_.number(), &beyond, 1, origin_ + *size_) > 0) {
    core::fail(ErrorCode::io, name_, "the file grew while it was being read");
  }
  return total;
}

std::int64_t Input::read_stream(std::span<char> buffer) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kPatience{100};  // For more bytes to join the first.
  Clock::time_point deadline;
  std::size_t held = 0;
  while (!ended_ && held < buffer.size()) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (held > 0 && left <= 0) break;
    std::array files{pollfd{file_.number(), POLLIN, 0}, pollfd{interruption_.number(), POLLIN, 0}};
    const int ready = poll(files.data(), files.size(), held > 0 ? static_cast<int>(left) : -1);
    if (ready < 0 && errno != EINTR) fail_from_errno(name_, "read");
    if (files[1].revents != 0) core::fail(ErrorCode::io, name_, "reading was interrupted");
    if (ready <= 0) continue;
    if (held == 0) deadline = Clock::now() + kPatience;
    const ssize_t bytes = ::read(file_.number(), buffer.data() + held, buffer.size() - held);
    if (bytes < 0 && errno != EINTR && errno != EAGAIN) fail_from_errno(name_, "read");
    held += std::max<ssize_t>(bytes, 0);
    ended_ = bytes == 0;
  }
  return static_cast<std::int64_t>(held);
}

}  // namespace griffin::cli
