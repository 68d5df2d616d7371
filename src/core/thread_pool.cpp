// The fork-join pool behind `run_workers`. Each calling thread has helpers of its own.
//
// OpenMP ends every loop with a barrier, at which all threads spin until the last has arrived. On
// busy cores that one is often not running, so each of a token's hundreds of loops takes a time
// slice. Here the caller offers each helper a share and runs its own. The shares that nobody has
// started by then are stolen by the threads that are running. Otherwise share i goes to the same
// helper each time, for its caches. A forked child starts a new pool, whereas OpenMP would wait
// there for threads that are gone. OpenMP still supplies the settings, such as the default thread
// count, and its threads too while the application keeps them spinning (openmp_team.h).
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "core/cpu.h"
#include "core/futex.h"
#include "core/interrupt.h"
#include "core/openmp_team.h"
#include "griffin/threads.h"

namespace griffin::core {
namespace {

using SpinClock = std::chrono::steady_clock;
using std::chrono::microseconds;

/// Covers the gap between two operators. To yield sooner would give up a whole time slice on a
/// busy core.
constexpr microseconds kSpin{50};
/// Until then an idle helper stays awake, but yields to any other thread. It covers the gap between
/// two tokens, since waking the helpers takes longer than most of a token's operators.
constexpr microseconds kStayAwake{2000};

/// OMP_WAIT_POLICY=passive asks for no spinning at all.
const bool kIsPassive = [] {
  const char* const policy = std::getenv("OMP_WAIT_POLICY");
  return policy != nullptr && strcasecmp(policy, "passive") == 0;
}();

void relax_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Returns whether `ready()` came true in time.
template <class Ready, class Pause>
bool spin_until(const Ready& ready, SpinClock::duration limit, const Pause& pause) {
  if (ready()) return true;
  for (const auto end = SpinClock::now() + limit; !kIsPassive && SpinClock::now() < end;) {
    pause();
    if (ready()) return true;
  }
  return false;
}

/// Under OMP_PROC_BIND, OpenMP pins the first thread to one place, and every new thread inherits
/// that. A helper may use all of the places.
void spread_over_openmp_places() {
  if (omp_get_proc_bind() == omp_proc_bind_false) return;
  std::vector<int> cpus;
  for (int place = 0; place < omp_get_num_places(); ++place) {
    const std::size_t first = cpus.size();
    cpus.resize(first + omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, cpus.data() + first);
  }
  if (cpus.empty()) return;
  std::vector<cpu_set_t> mask(std::ranges::max(cpus) / CPU_SETSIZE + 1);
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  for (const int cpu : cpus) CPU_SET_S(cpu, bytes, mask.data());
  sched_setaffinity(0, bytes, mask.data());
}

/// Set on helpers, and on a caller whose pool is in use. A nested call, from a share or from a
/// signal handler that the interrupt poll runs, stays on its own thread.
thread_local bool is_in_pool = false;

/// One call of `run_workers`. Each of the threads has a first share, and the rest form a queue.
class Shares {
 public:
  Shares(int count, int threads, const std::function<void(int)>& work)
      : work_(work), count_(count), has_queue_(count > threads), next_(threads) {}

  /// Runs `first`, if there is one, and then whatever is left to take.
  void run(std::optional<int> first) {
    const InterruptScope::Inherit inherit(interrupt_);
    try {
      for (auto share = first ? first : take(); share && !failed_; share = take()) work_(*share);
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  /// Lets any thread steal these first shares. Call it at most once.
  void release(std::span<const int> shares) {
    released_ = shares;
    released_left_ = static_cast<int>(shares.size());
  }

  /// Once no thread is running a share.
  void rethrow() const {
    if (interrupt_ != nullptr && interrupt_->is_interrupted()) throw Interrupted();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::optional<int> take() {
    if (has_queue_) {
      if (const int share = next_++; share < count_) return share;
    }
    if (released_left_ > 0) {
      if (const int index = --released_left_; index >= 0) return released_[index];
    }
    return std::nullopt;
  }

  const std::function<void(int)>& work_;
  InterruptScope* const interrupt_ = InterruptScope::current();
  const int count_;
  const bool has_queue_;
  std::atomic<int> next_;
  std::span<const int> released_;
  std::atomic<int> released_left_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

class ThreadPool {
 public:
  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  ~ThreadPool() {
    for (const auto& helper : helpers_) helper->state = kStopped;
    wake_helpers();
    for (const auto& helper : helpers_) helper->thread.join();
  }

  void run(int count, int threads, const std::function<void(int)>& work) {
    const int helpers = start_helpers(threads - 1);
    Shares shares(count, helpers + 1, work);
    if (should_borrow_team()) {
      OpenMpTeam::run(helpers + 1, [&](int first) {
        is_in_pool = true;
        shares.run(first);
        is_in_pool = false;
      });
    } else {
      run_on_helpers(shares, helpers);
    }
    shares.rethrow();
  }

 private:
  static constexpr std::uint32_t kIdle = 0;
  static constexpr std::uint32_t kOffered = 1;
  static constexpr std::uint32_t kRunning = 2;
  static constexpr std::uint32_t kStopped = 3;

  /// Two cache lines, since processors fetch them in pairs.
  struct alignas(128) Helper {
    Futex state = kIdle;
    Shares* shares = nullptr;  ///< Valid while the state is kRunning, as is `first`.
    std::optional<int> first;
    std::atomic<bool> is_asleep = false;
    std::atomic<bool> is_awaited = false;  ///< The caller sleeps on `state`.
    std::thread thread;

    void offer(Shares& offered, std::optional<int> share) {
      shares = &offered;
      first = share;
      state.store(kOffered, std::memory_order_release);
    }

    /// The helper and the caller race for an offered share.
    bool claim(std::uint32_t next) {
      std::uint32_t expected = kOffered;
      return state == kOffered && state.compare_exchange_strong(expected, next);
    }
  };

  bool should_borrow_team() {
    // Passive threads are in nobody's way. And OpenMP exits if it is refused a thread.
    if (kIsPassive || !can_grow_) return false;
    if (omp_get_max_threads() < num_threads()) return false;
    return team_.is_busy(static_cast<int>(helpers_.size()), [this] {
      SpinClock::duration total{};
      for (const auto& helper : helpers_) {
        clockid_t clock{};
        pthread_getcpuclockid(helper->thread.native_handle(), &clock);
        total += cpu_time(clock);
      }
      return total;
    });
  }

  void run_on_helpers(Shares& shares, int helpers) {
    is_in_pool = true;
    offer(shares, helpers);
    const auto start = SpinClock::now();
    shares.run(0);
    // Shares are alike, so a helper that takes much longer than this one did has lost its core.
    const auto patience =
        std::clamp<SpinClock::duration>(SpinClock::now() - start, kSpin, kStayAwake);
    steal_unstarted(shares, helpers);
    for (int i = 0; i < helpers; ++i) join(*helpers_[i], patience);
    is_in_pool = false;
  }

  /// Returns how many there are to use, which is fewer if the system refuses more threads.
  int start_helpers(int wanted) {
    while (std::ssize(helpers_) < wanted && can_grow_) {
      helpers_.reserve(wanted);
      unstarted_.reserve(wanted);
      auto helper = std::make_unique<Helper>();
      try {
        helper->thread = std::thread(&ThreadPool::serve, this, std::ref(*helper));
        helpers_.push_back(std::move(helper));
      } catch (const std::system_error&) {
        can_grow_ = false;
      }
    }
    return std::min(wanted, static_cast<int>(helpers_.size()));
  }

  void offer(Shares& shares, int helpers) {
    for (int i = 0; i < helpers; ++i) helpers_[i]->offer(shares, i + 1);
    // One barrier for all of the stores, so that their cache misses overlap. A helper that is
    // falling asleep passes it too, so either it sees the offer or this sees that it sleeps.
    bell_.fetch_add(0);
    bool any_asleep = false;
    for (int i = 0; i < helpers; ++i) {
      if (helpers_[i]->is_asleep && helpers_[i]->is_asleep.exchange(false)) any_asleep = true;
    }
    if (any_asleep) wake_helpers();
  }

  /// Takes back the offers that are still open, and runs them with the helpers that did answer.
  void steal_unstarted(Shares& shares, int helpers) {
    unstarted_.clear();
    for (int i = 0; i < helpers; ++i) {
      if (helpers_[i]->claim(kIdle)) unstarted_.push_back(i + 1);
    }
    if (unstarted_.empty()) return;
    shares.release(unstarted_);
    // A helper that is still running looks for more by itself.
    for (int i = 0; i < helpers && unstarted_.size() > 1; ++i) {
      if (helpers_[i]->state == kIdle) helpers_[i]->offer(shares, std::nullopt);
    }
    shares.run(std::nullopt);
    for (int i = 0; i < helpers; ++i) helpers_[i]->claim(kIdle);
  }

  void wake_helpers() {
    ++bell_;
    futex_wake_all(bell_);
  }

  /// Sleeping frees the core for the helper as yielding would, but does not cost a time slice.
  static void join(Helper& helper, SpinClock::duration patience) {
    if (spin_until([&] { return helper.state == kIdle; }, patience, relax_cpu)) return;
    helper.is_awaited = true;
    while (true) {
      futex_wait(helper.state, kRunning, kPollInterval);
      if (helper.state == kIdle) break;
      poll_interrupt();
    }
    helper.is_awaited = false;
  }

  void serve(Helper& self) {
    pthread_setname_np(pthread_self(), "griffin-worker");
    spread_over_openmp_places();
    is_in_pool = true;
    while (self.state != kStopped) {
      await_offer(self);
      if (!self.claim(kRunning)) continue;
      self.shares->run(self.first);
      self.state = kIdle;
      if (self.is_awaited) futex_wake_all(self.state);
    }
  }

  /// The offer may have been taken back by the time that this returns.
  void await_offer(Helper& self) {
    const auto is_called = [&] { return self.state != kIdle; };
    if (spin_until(is_called, kSpin, relax_cpu)) return;
    if (spin_until(is_called, kStayAwake, sched_yield)) return;
    // The bell wakes every helper. One that a small job does not need goes straight back to sleep.
    while (!is_called()) {
      const std::uint32_t rung = bell_;
      self.is_asleep = true;
      bell_.fetch_add(0);
      if (!is_called()) futex_wait(bell_, rung);
      if (!self.is_asleep.exchange(false)) return;
    }
  }

  std::vector<std::unique_ptr<Helper>> helpers_;
  std::vector<int> unstarted_;
  OpenMpTeam team_;
  bool can_grow_ = true;
  Futex bell_ = 0;  ///< Helpers sleep on it, so that one system call wakes them all.
};

thread_local ThreadPool* own_pool = nullptr;
thread_local bool is_exiting = false;

/// Null while a thread's other destructors, or the process's, run after the pool's.
ThreadPool* pool_of_this_thread() {
  struct Owner {
    ~Owner() {
      delete std::exchange(own_pool, nullptr);
      is_exiting = true;
    }
  };
  if (own_pool == nullptr && !is_exiting) {
    // A forked child has none of the helpers, so it abandons the pool and makes another.
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, [] { own_pool = nullptr; }); });
    thread_local const Owner owner;
    own_pool = new ThreadPool;
  }
  return own_pool;
}

}  // namespace

int cpu_threads() { return is_in_pool ? 1 : num_threads(); }

void run_workers(int workers, const std::function<void(int)>& work) {
  if (workers < 1) return;
  if (workers == 1) return work(0);
  // In the application's own parallel region every core has a thread already.
  const bool may_nest = omp_get_active_level() < omp_get_max_active_levels();
  const int threads = may_nest ? std::min({workers, cpu_threads(), omp_get_thread_limit()}) : 1;
  ThreadPool* const pool = threads > 1 ? pool_of_this_thread() : nullptr;
  if (pool == nullptr) {
    for (int worker = 0; worker < workers; ++worker) work(worker);
    return;
  }
  pool->run(workers, threads, work);
}

}  // namespace griffin::core
