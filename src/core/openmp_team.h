/// Sharing the cores with an application that uses OpenMP, as PyTorch does.
///
/// After a parallel region OpenMP's threads spin for some milliseconds. A second set of threads
/// then has to fight them for the cores, and both halves of the program get several times slower.
/// So while the application keeps its team busy, `run_workers` borrows that team.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

namespace griffin::core {

/// The OpenMP threads that belong to the thread which owns this object.
class OpenMpTeam {
 public:
  using Clock = std::chrono::steady_clock;

  /// Whether to borrow the team for the next loop. It mostly costs a reading of the clock.
  /// `helper_time` gives the CPU time that the caller's own `helpers` have used so far.
  bool is_busy(int helpers, const std::function<Clock::duration()>& helper_time);

  /// Runs `work(i)` for each i in [0, threads). It must not throw.
  static void run(int threads, const std::function<void(int)>& work);

 private:
  /// The start of a period in which the process's other threads are watched.
  struct Reading {
    Clock::time_point time{};
    Clock::duration others_cpu_time{};
  };

  bool is_borrowed_ = false;
  Clock::time_point next_look_{};
  std::optional<Reading> last_;
};

/// Zero for a clock that can't be read.
OpenMpTeam::Clock::duration cpu_time(clockid_t clock);

}  // namespace griffin::core
