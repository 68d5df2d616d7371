#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace griffin::cli {

/// A line on standard error that is drawn over and over, and erased at the end.
class Progress {
 public:
  using Clock = std::chrono::steady_clock;

  /// It shows only on a terminal, and not if the results go to one as well.
  Progress(bool writes_to_terminal, Clock::time_point start);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// A pipe has no `share_done`, and so no bar and no time left.
  void show(std::int64_t rows, std::optional<double> share_done);

 private:
  bool is_wanted_;
  bool is_shown_ = false;
  Clock::time_point start_;
  Clock::time_point last_drawn_ = Clock::now();
};

}  // namespace griffin::cli
