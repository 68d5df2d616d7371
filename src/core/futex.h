/// Linux's futex. std::atomic's `wait` has no timeout, and spins and yields in its own way first.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <cstdint>
#include <ctime>
#include <optional>

namespace griffin::core {

using Futex = std::atomic<std::uint32_t>;

/// Sleeps if `word` is still `expected`. It may return early. A timeout must be under a second.
inline void futex_wait(const Futex& word, std::uint32_t expected,
                       std::optional<std::chrono::nanoseconds> timeout = {}) {
  const timespec limit{.tv_sec = 0, .tv_nsec = timeout ? timeout->count() : 0};
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, expected, timeout ? &limit : nullptr);
}

inline void futex_wake_all(const Futex& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

}  // namespace griffin::core
