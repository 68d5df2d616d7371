#include "core/openmp_team.h"

#include <omp.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "core/interrupt.h"

namespace griffin::core {
namespace {

using Clock = OpenMpTeam::Clock;
using std::chrono::milliseconds;

/// Longer than OpenMP's threads spin by default, so that those which a loan left spinning have
/// stopped before the next period begins.
constexpr milliseconds kPeriod{20};
/// How long a verdict on the team stands. Each renewal costs two slow periods.
constexpr milliseconds kLoan{1000};

#ifdef __SANITIZE_THREAD__
constexpr bool kMayBorrow = false;  // It does not see libgomp's barriers, and would report races.
#else
constexpr bool kMayBorrow = true;
#endif

/// Such a child has none of its parent's team, but OpenMP would wait for it for ever.
bool is_forked_without_exec() {
  // The fields of proc(5).
  constexpr std::size_t kState = 3;
  constexpr std::size_t kFlags = 9;
  constexpr unsigned long kForkedWithoutExec = 0x40;
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line, '\0');
  std::istringstream after_name(line.substr(line.rfind(')') + 1));
  const std::vector<std::string> fields(std::istream_iterator<std::string>(after_name), {});
  return fields.size() <= kFlags - kState ||
         (std::stoul(fields[kFlags - kState]) & kForkedWithoutExec) != 0;
}

std::set<pid_t> thread_ids() {
  std::set<pid_t> ids;
  std::error_code error;
  for (std::filesystem::directory_iterator task("/proc/self/task", error), end;
       !error && task != end; task.increment(error)) {
    ids.insert(std::stoi(task->path().filename()));
  }
  return ids;
}

/// OpenMP has no query for this, but with a team, a region runs on threads that exist already.
bool has_team(int helpers) {
  if (!kMayBorrow || is_forked_without_exec()) return false;
  const std::set<pid_t> before = thread_ids();
  if (std::ssize(before) < helpers + omp_get_max_threads()) return false;
  pid_t member = 0;
  OpenMpTeam::run(2, [&](int index) {
    if (index == 1) member = gettid();
  });
  if (before.contains(member)) return true;
  // Left alive, the new threads would hang the first parallel region of a forked child.
  omp_pause_resource_all(omp_pause_soft);
  return false;
}

}  // namespace

Clock::duration cpu_time(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

bool OpenMpTeam::is_busy(int helpers, const std::function<Clock::duration()>& helper_time) {
  // A nested region would get threads of its own.
  if (omp_get_level() > 0) return false;
  const Clock::time_point now = Clock::now();
  if (now < next_look_) return is_borrowed_;
  next_look_ = now + kPeriod;
  if (std::exchange(is_borrowed_, false)) return false;

  const Clock::duration others =
      cpu_time(CLOCK_PROCESS_CPUTIME_ID) - cpu_time(CLOCK_THREAD_CPUTIME_ID) - helper_time();
  const std::optional<Reading> last = std::exchange(last_, Reading{now, others});
  // Do they take a quarter of the helpers' cores?
  if (!last || 4 * (others - last->others_cpu_time) <= helpers * (now - last->time)) return false;
  last_.reset();
  next_look_ = now + kLoan;
  is_borrowed_ = has_team(helpers);
  return is_borrowed_;
}

void OpenMpTeam::run(int threads, const std::function<void(int)>& work) {
  std::atomic<int> left = threads;
  // Always the whole team: OpenMP ends the threads that a region leaves out.
#pragma omp parallel
  {
    for (int i = omp_get_thread_num(); i < threads; i += omp_get_num_threads()) {
      work(i);
      --left;
    }
    // Only the caller can notice Ctrl-C, which it could not do in OpenMP's barrier.
    while (omp_get_thread_num() == 0 && left > 0) poll_interrupt();
  }
}

}  // namespace griffin::core
