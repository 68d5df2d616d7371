#pragma once

#include <omp.h>

#include <array>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "core/secret.h"

namespace griffin::cli {

/// Passes items through three stages, in order: two on threads of their own, and the last on the
/// caller's. There is an item for each stage, and they are used again and again.
template <class Item>
class Pipeline {
 public:
  struct Work {
    std::function<bool(Item&)> produce;  ///< Returns false for the last item.
    std::function<void(Item&)> transform;
    std::function<void(Item&)> consume;
    std::function<void()> interrupt;  ///< Makes a `produce` that waits return or throw.
  };

  /// A stage's exception is thrown here, once the items before it have been consumed. No stage
  /// leaves anything on its thread's stack.
  static void run(const Work& work) {
    Pipeline pipeline;
    // If the outer stages took every core between them, they would keep one another, and the thread
    // that feeds a GPU, waiting for whole time slices.
    const int threads = omp_get_max_threads();
    omp_set_num_threads((threads + 3) / 4);
    std::vector<std::jthread> helpers;
    try {
      for (const int stage : {0, 1}) {
        helpers.emplace_back([&, stage] {
          omp_set_num_threads(stage == 0 ? (threads + 1) / 2 : threads);
          core::with_wiped_stack([&] { pipeline.serve(stage, work); });
        });
      }
      core::with_wiped_stack([&] { pipeline.serve(2, work); });
      omp_set_num_threads(threads);
    } catch (...) {
      pipeline.stop();
      work.interrupt();
      throw;
    }
  }

 private:
  static constexpr int kStages = 3;

  struct Slot {
    Item item;
    int stage = 0;  ///< That is to have it next.
    bool is_last = false;
    std::exception_ptr failure;
  };

  void serve(int stage, const Work& work) {
    for (std::int64_t turn = 0;; ++turn) {
      Slot& slot = slots_[turn % kStages];
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return slot.stage == stage || is_stopped_; });
      if (is_stopped_) return;
      lock.unlock();
      try {
        if (stage == 0) slot.is_last = !work.produce(slot.item);
        if (stage == 1 && !slot.failure) work.transform(slot.item);
        if (stage == 2 && !slot.failure) work.consume(slot.item);
      } catch (...) {
        slot.failure = std::current_exception();
      }
      if (stage == 2 && slot.failure) std::rethrow_exception(slot.failure);
      lock.lock();
      slot.stage = (stage + 1) % kStages;
      changed_.notify_all();
      if (slot.is_last || slot.failure) return;
    }
  }

  void stop() {
    const std::lock_guard lock(mutex_);
    is_stopped_ = true;
    changed_.notify_all();
  }

  std::array<Slot, kStages> slots_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_stopped_ = false;
};

}  // namespace griffin::cli
