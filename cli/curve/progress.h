#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace griffin::cli {

/// A line on standard error that is drawn over and over, and erased at the end.
class Progress {
 public:
  /// It shows only on a terminal, and not if the results go to one as well.
  explicit Progress(bool writes_to_terminal);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// A pipe has no `share_done`, and so no bar and no time left.
  void show(std::int64_t rows, std::optional<double> share_done);

 private:
  using Clock = std::chrono::steady_clock;

  bool is_wanted_;
  bool is_shown_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_drawn_ = start_;
};

}  // namespace griffin::cli
