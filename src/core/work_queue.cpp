#include "core/work_queue.h"

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "core/interrupt.h"
#include "core/log.h"

namespace griffin::core {
namespace {

class WorkQueue {
 public:
  WorkQueue(std::int64_t total, const std::vector<Worker>& workers)
      : workers_(workers), taken_(workers.size()), outcomes_(workers.size()) {
    for (const Worker& worker : workers) live_speed_ += worker.speed;
    if (total > 0) waiting_.push_back({0, total});
    waiting_items_ = unfinished_ = total;
    // First chunks are dealt out now, so that a worker that is slow to start still gets one.
    for (std::size_t worker = 0; worker < workers.size() && !waiting_.empty(); ++worker) {
      const std::int64_t fair_share = std::llround(static_cast<double>(total) * share(worker));
      take(worker, std::clamp<std::int64_t>(fair_share, 1, chunk_size(worker)));
    }
  }

  void serve(std::size_t worker) {
    try {
      std::function<void(Range)> work;
      std::optional<Range> chunk =
          taken_[worker].empty() ? exchange(worker, {}) : taken_[worker].front();
      for (; chunk; chunk = exchange(worker, *chunk)) {
        check_interrupt();
        if (!work) work = workers_[worker].start();
        work(*chunk);
      }
    } catch (const Interrupted&) {
      stop();
    } catch (const std::exception& fault) {
      retire(worker, fault.what());
    }
  }

  /// Returns once the work is done, or every worker has failed, or the call is interrupted.
  void wait() {
    std::unique_lock lock(mutex_);
    wait_or_interrupt(changed_, lock, [&] { return is_over(); });
  }

  /// Hands out no more chunks.
  void stop() {
    const std::lock_guard lock(mutex_);
    is_stopped_ = true;
    changed_.notify_all();
  }

  /// Puts a failed worker's chunks back in the queue. Call it from the catch block.
  void retire(std::size_t worker, std::string_view cause) {
    const std::lock_guard lock(mutex_);
    for (const Range chunk : taken_[worker]) {
      waiting_.push_back(chunk);
      waiting_items_ += chunk.size();
    }
    unfinished_ += outcomes_[worker].items;
    outcomes_[worker] = {.items = 0, .failed = true};
    live_speed_ -= workers_[worker].speed;
    last_failure_ = std::current_exception();
    if (++failures_ < workers_.size()) {
      warn(fmt::format("worker {} ({}) failed, so the others take over its chunks: {}", worker,
                       workers_[worker].name, cause));
    }
    changed_.notify_all();
  }

  /// After every worker has returned.
  [[nodiscard]] std::vector<WorkerOutcome> outcomes() const {
    if (is_stopped_) throw Interrupted();
    if (unfinished_ > 0) std::rethrow_exception(last_failure_);
    return outcomes_;
  }

 private:
  [[nodiscard]] bool is_over() const {
    return unfinished_ == 0 || is_stopped_ || failures_ == workers_.size();
  }

  [[nodiscard]] double share(std::size_t worker) const {
    return workers_[worker].speed / live_speed_;
  }

  /// Guided self-scheduling: half of the worker's share of what is left, so all finish together.
  [[nodiscard]] std::int64_t chunk_size(std::size_t worker) const {
    return std::clamp<std::int64_t>(
        std::llround(static_cast<double>(waiting_items_) * share(worker) / 2),
        workers_[worker].least_chunk, workers_[worker].largest_chunk);
  }

  Range take(std::size_t worker, std::int64_t size) {
    Range& next = waiting_.front();
    const Range chunk{next.begin, next.begin + std::min(size, next.size())};
    next.begin = chunk.end;
    if (next.size() == 0) waiting_.pop_front();
    waiting_items_ -= chunk.size();
    return taken_[worker].emplace_back(chunk);
  }

  /// Reports a finished chunk, and takes the next. An idle worker stays, since a busy one may yet
  /// fail.
  std::optional<Range> exchange(std::size_t worker, Range finished) {
    std::unique_lock lock(mutex_);
    outcomes_[worker].items += finished.size();
    unfinished_ -= finished.size();
    if (is_over()) changed_.notify_all();
    changed_.wait(lock, [&] { return is_over() || !waiting_.empty(); });
    if (is_over()) return std::nullopt;
    return take(worker, chunk_size(worker));
  }

  const std::vector<Worker>& workers_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Range> waiting_;
  std::int64_t waiting_items_ = 0;
  std::int64_t unfinished_ = 0;
  double live_speed_ = 0;
  std::vector<std::vector<Range>> taken_;
  std::vector<WorkerOutcome> outcomes_;
  std::size_t failures_ = 0;
  std::exception_ptr last_failure_;
  bool is_stopped_ = false;
};

}  // namespace

std::vector<WorkerOutcome> share_work(std::int64_t total, const std::vector<Worker>& workers) {
  WorkQueue queue(total, workers);
  std::vector<std::jthread> threads;
  threads.reserve(workers.size());
  for (std::size_t worker = 0; worker < workers.size(); ++worker) {
    try {
      threads.emplace_back([&queue, worker, interrupt = InterruptScope::current()] {
        const InterruptScope::Inherit inherit(interrupt);
        queue.serve(worker);
      });
    } catch (const std::exception& refusal) {
      queue.retire(worker, refusal.what());
    }
  }
  try {
    queue.wait();
  } catch (const Interrupted&) {
    queue.stop();
  }
  threads.clear();
  return queue.outcomes();
}

}  // namespace griffin::core
