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
      while (!turns.mutex_.try_lock_for(core::kPollInterval)) {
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
  std::timed_mutex mutex_;
  std::atomic<std::thread::id> holder_;
  std::atomic<int> callers_ = 0;    ///< The holder, and those that wait.
  std::atomic<pid_t> process_ = 0;  ///< Of the callers.
};

}  // namespace griffin::models
