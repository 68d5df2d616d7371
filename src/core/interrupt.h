/// Stopping a long call from outside, as Ctrl-C must. A front opens an InterruptScope around the
/// call, and every long loop in the libraries calls `check_interrupt`.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>

namespace griffin::core {

/// It is not an Error, so that code which falls back after a failure lets it pass. Only the front
/// that opened the scope ever sees it.
class Interrupted : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "interrupted"; }
};

/// The least time between two polls. Python's may wait 5 ms for the GIL.
inline constexpr std::chrono::milliseconds kPollInterval{50};

/// Throws Interrupted once this thread's call has been interrupted. It takes some tens of
/// nanoseconds, on the calling thread or on a worker of `run_workers` or `share_work`.
///
/// On the calling thread it runs the poll, which may wait for the GIL and run a signal handler. So
/// hold no lock that a thread with the GIL, or another call on this thread, would wait for.
void check_interrupt();

/// While it lives, calls on this thread can be interrupted. Scopes nest: the innermost counts.
class InterruptScope {
 public:
  /// `poll` returns true to stop the call, and must not throw. It runs on this thread only, and
  /// never in a call shorter than kPollInterval. After a true it does not run again.
  explicit InterruptScope(std::function<bool()> poll);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  /// That of the call which this thread works for, or null.
  static InterruptScope* current();

  [[nodiscard]] bool is_interrupted() const { return interrupted_.load(std::memory_order_relaxed); }

  /// Makes a worker thread see a call's interrupt, for as long as it lives. The call must outlast
  /// it, and must itself check while it waits, since only its thread polls.
  class Inherit {
   public:
    explicit Inherit(InterruptScope* scope);
    Inherit(const Inherit&) = delete;
    Inherit& operator=(const Inherit&) = delete;
    ~Inherit();

   private:
    InterruptScope* outer_;
  };

 private:
  friend bool poll_interrupt();

  std::function<bool()> poll_;
  const void* thread_;
  std::chrono::steady_clock::time_point next_poll_{};
  std::atomic<bool> interrupted_ = false;
  Inherit installed_{this};
};

/// `check_interrupt` for code that cannot leave yet, such as a wait for workers: it returns true
/// where that would throw. Call `check_interrupt` as soon as it is safe to.
bool poll_interrupt();

/// As `changed.wait(lock, ready)`, but throws Interrupted. It polls without the lock, and holds the
/// lock again whether it returns or throws.
template <class ConditionVariable, class Lock, class Ready>
void wait_or_interrupt(ConditionVariable& changed, Lock& lock, const Ready& ready) {
  while (!changed.wait_for(lock, kPollInterval, ready)) {
    lock.unlock();
    const bool interrupted = poll_interrupt();
    lock.lock();
    if (interrupted) throw Interrupted();
  }
}

}  // namespace griffin::core
