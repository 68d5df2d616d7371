#pragma once

#include <unistd.h>

#include <atomic>
#include <mutex>
#include <string_view>
#include <thread>

#include "core/fail.h"

namespace griffin::models {

/// A model's mutex. It throws where waiting would never end.
class Turns {
 public:
  class Turn {
   public:
    Turn(Turns& turns, std::string_view operation) : turns_(turns) {
      if (turns.callers_ > 0 && turns.process_ != getpid()) {
        core::fail(operation, "the model was in use when this process was forked: load it again");
      }
      if (turns.holder_ == std::this_thread::get_id()) {
        core::fail(operation, "a callback of generate may not use the same model");
      }
      turns.process_ = getpid();
      ++turns.callers_;
      turns.mutex_.lock();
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
  std::mutex mutex_;
  std::atomic<std::thread::id> holder_;
  std::atomic<int> callers_ = 0;    ///< The holder, and those that wait.
  std::atomic<pid_t> process_ = 0;  ///< Of the callers.
};

}  // namespace griffin::models
