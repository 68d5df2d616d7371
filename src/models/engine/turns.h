#pragma once

#include <unistd.h>

#include <atomic>
#include <mutex>
#include <string_view>
#include <thread>

#include "core/fail.h"
#include "core/interrupt.h"

namespace griffin::models {

/// A model's mutex. It throws instead of deadlocking, on re-entry or after a fork, and a wait for
/// it can be interrupted.
class Turns {
 public:
  class Turn {
   public:
    Turn(Turns& turns, std::string_view operation) : turns_(turns) {
      if (turns.callers_ > 0 && turns.process_ != getpid()) {
        core::fail(operation, "the model was in use when this process was forked: load it again");
      }
      if (turns.holder_ == std::this_thread::get_id()) {
        core::fail(operation, "a callback or signal handler may not use the same model");
      }
      turns.process_ = getpid();
      ++turns.callers_;
      while (!turns.try_lock()) {
        if (!core::poll_interrupt()) continue;
        --turns.callers_;
        throw core::Interrupted();
      }
      turns.holder_ = std::this_thread::get_id();
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

    ~Turn() {
      turns_.holder_ = std::thread::id();
      turns_.mutex_.unlock();
      --turns_.callers_;
    }

   private:
    Turns& turns_;
  };

 private:
  /// A mutex alone goes back to the thread that has just released it, so one that steps in a loop
  /// would starve the others. It must first pass `next_`, which a waiter holds.
  bool try_lock() {
    const std::unique_lock next(next_, core::kPollInterval);
    return next.owns_lock() && mutex_.try_lock_for(core::kPollInterval);
  }

  std::timed_mutex mutex_;
  std::timed_mutex next_;
  std::atomic<std::thread::id> holder_;
  std::atomic<int> callers_ = 0;    ///< The holder, and those that wait.
  std::atomic<pid_t> process_ = 0;  ///< Of the callers.
};

}  // namespace griffin::models
