#include "cli/input.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>

#include "cli/hex.h"
#include "cli/lines.h"
#include "cli/messages.h"
#include "cli/row.h"
#include "core/fail.h"

namespace griffin::cli {
namespace {

/// Small, so that a few keys don't pay for wiping a large buffer.
constexpr std::int64_t kFirstCapacity = 64 << 10;

/// How long lines from a pipe or a terminal wait for more to join their batch.
constexpr std::chrono::milliseconds kPatience{100};
constexpr int kForever = -1;

File open_for_reading(const std::string& path) {
  File file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY));
  if (file.is_open()) return file;
  const std::string_view digits = digits_of(path);
  const bool is_key =
      std::ssize(digits) == 2 * ec::kScalarSize && count_hex_digits(digits) == digits.size();
  if (errno == ENOENT && is_key) {
    core::fail(path,
               "no such file. Keys are read from a file or standard input, because other "
               "users and the shell's history can see arguments");
  }
  fail_from_errno(path, "open");
}

}  // namespace

Input::Input(const std::string& path)
    : name_(path == "-" ? "standard input" : path), file_(open_for_reading(path)) {
  struct stat status {};
  if (fstat(file_.descriptor(), &status) != 0) fail_from_errno(name_, "read");
  identity_ = identity_of(status);
  if (identity_) file_size_ = status.st_size - lseek(file_.descriptor(), 0, SEEK_CUR);
}

std::string_view Input::next_block(std::int64_t most_bytes) {
  held_ -= returned_;
  if (held_ > 0) std::memmove(buffer_.data(), buffer_.data() + returned_, held_);
  while (true) {
    fill(most_bytes);
    std::string_view text(buffer_.text(), held_);
    const std::size_t whole = size_of_whole_lines(text);
    // The line that is still open has no ending in it, but for a CR.
    const bool overlong = text.size() - whole > kLongestLine + 1;
    if (!ended_ && !overlong) text = text.substr(0, whole);
    if (text.empty() && !ended_) continue;
    returned_ = std::ssize(text);
    total_returned_ += returned_;
    return text;
  }
}

std::optional<double> Input::share_read() const {
  if (ended_) return 1;
  if (file_size_ < total_returned_) return std::nullopt;
  return static_cast<double>(total_returned_) / static_cast<double>(file_size_);
}

void Input::fill(std::int64_t most_bytes) {
  using Clock = std::chrono::steady_clock;
  std::optional<Clock::time_point> deadline;
  while (!ended_ && held_ < most_bytes) {
    if (!deadline) {
      if (!becomes_readable(kForever)) continue;
      deadline = Clock::now() + kPatience;
    } else if (!identity_) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now());
      if (left.count() <= 0 || !becomes_readable(static_cast<int>(left.count()))) return;
    }
    if (held_ == capacity_) {
      capacity_ = std::min(most_bytes, std::max({kFirstCapacity, 4 * capacity_, file_size_ + 1}));
      buffer_.reserve(capacity_, Device::cpu(), held_);
    }
    const ssize_t bytes = read(file_.descriptor(), buffer_.data() + held_, capacity_ - held_);
    if (bytes < 0 && errno != EINTR && errno != EAGAIN) fail_from_errno(name_, "read");
    held_ += std::max<ssize_t>(bytes, 0);
    ended_ = bytes == 0;
  }
}

bool Input::becomes_readable(int milliseconds) const {
  pollfd watch{.fd = file_.descriptor(), .events = POLLIN, .revents = 0};
  const int ready = poll(&watch, 1, milliseconds);
  if (ready < 0 && errno != EINTR) fail_from_errno(name_, "read");
  return ready > 0;
}

}  // namespace griffin::cli
