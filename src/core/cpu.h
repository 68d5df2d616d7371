/// The host processor and its memory.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>

#include "griffin/device.h"

namespace griffin::core {

inline constexpr std::int64_t kHugePage = 2 << 20;

/// Threads that a CPU call on this thread may use. It is OpenMP's setting, so OMP_NUM_THREADS and
/// `omp_set_num_threads` apply.
int cpu_threads();

/// From the text of /proc/cpuinfo. Baselines and tuning go by this name, and virtual machines call
/// several generations "AMD EPYC", so it has the family and model too.
std::string cpu_name(std::istream&& cpuinfo);

DeviceInfo cpu_info();

/// Bytes that can be allocated without swapping or passing a limit of the process's cgroups.
std::int64_t free_host_memory();

/// Runs `work(worker)` for each worker in [0, workers), and rethrows the first exception.
/// Up to `cpu_threads()` threads take part, the caller among them. The calls may share a thread, so
/// they must not wait for each other. They may nest, and may call `check_interrupt`.
void run_workers(int workers, const std::function<void(int)>& work);

/// Zeroes memory in a way that the compiler cannot drop.
void wipe(void* data, std::int64_t bytes);

}  // namespace griffin::core
