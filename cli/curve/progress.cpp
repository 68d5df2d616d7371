#include "cli/curve/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>

namespace griffin::cli {
namespace {

/// A shorter run shows nothing.
constexpr std::chrono::milliseconds kInterval{200};
constexpr int kBarWidth = 24;

std::string abbreviate(double number) {
  if (number < 1e3) return fmt::format("{:.0f}", number);
  return number < 1e6 ? fmt::format("{:.1f}k", number / 1e3) : fmt::format("{:.1f}M", number / 1e6);
}

std::string clock_time(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::ceil(seconds));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

/// A line that wraps could not be drawn over.
void draw(std::string line) {
  winsize terminal{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col > 0) {
    line = line.substr(0, terminal.ws_col - 1);
  }
  // The cursor goes back to the start, so that a warning writes over the bar.
  std::fputs(("\r" + line + "\x1b[K\r").c_str(), stderr);
}

}  // namespace

Progress::Progress(bool writes_to_terminal, Clock::time_point start)
    : is_wanted_(isatty(STDERR_FILENO) != 0 && !writes_to_terminal), start_(start) {}

Progress::~Progress() {
  if (is_shown_) draw("");
}

void Progress::show(std::int64_t rows, std::optional<double> share_done) {
  const Clock::time_point now = Clock::now();
  if (!is_wanted_ || now - last_drawn_ < kInterval) return;
  last_drawn_ = now;
  is_shown_ = true;

  const double seconds = std::chrono::duration<double>(now - start_).count();
  const auto count = static_cast<double>(rows);
  const std::string counts =
      fmt::format("{} rows, {} rows/s", abbreviate(count), abbreviate(count / seconds));
  if (share_done.value_or(0) <= 0) return draw(counts);
  const std::string bar(static_cast<std::size_t>(kBarWidth * *share_done), '#');
  draw(fmt::format("[{:<{}}] {:3.0f}%  {}, {} left", bar, kBarWidth, std::floor(100 * *share_done),
                   counts, clock_time(seconds * (1 - *share_done) / *share_done)));
}

}  // namespace griffin::cli
