/// The host processor and its memory.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>

#include "griffin/device.h"

namespace griffin::core {

/// Threads that a CPU call may use. OpenMP decides, so OMP_NUM_THREADS applies.
int cpu_threads();

/// From the text of /proc/cpuinfo. Baselines and tuning go by this name, and virtual machines call
/// several generations "AMD EPYC", so it has the family and model too.
std::string cpu_name(std::istream&& cpuinfo);

DeviceInfo cpu_info();

/// Bytes that can be allocated without swapping or passing the process's control-group limit.
std::int64_t free_host_memory();

/// Runs `work(worker)` for each worker in [0, workers), and rethrows the first exception.
/// The calls may share a thread, so they must not wait for each other.
void run_workers(int workers, const std::function<void(int)>& work);

/// Zeroes memory in a way that the compiler cannot drop.
void wipe(void* data, std::int64_t bytes);

}  // namespace griffin::core
