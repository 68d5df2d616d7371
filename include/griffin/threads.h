/// How many threads a call on the CPU uses.
#pragma once

namespace griffin {

inline constexpr int kMostThreads = 4096;

/// The most threads that a CPU call from this thread uses, the caller among them.
int num_threads();

/// Sets that for this thread, and for every thread that has yet to make its first call. So it never
/// changes under a running call. Zero restores the default, which is OpenMP's number of threads.
/// OpenMP's own setting stays as it is, and so does PyTorch's.
void set_num_threads(int count);

}  // namespace griffin
