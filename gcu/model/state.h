/// What the model's two halves share: runtime.cpp runs threads, and transfers.cpp moves data.
#pragma once

#include <tops.h>

#include <atomic>
#include <cstdint>
#include <vector>

#include "report.h"

namespace griffin::gcu::model {

/// All ones, which is a NaN. It fills memory that nothing has written, or that is being written.
constexpr int kPoisonByte = 0xFF;

struct Counters {
  std::atomic<std::int64_t> bytes_read{0};
  std::atomic<std::int64_t> bytes_written{0};
};

/// Where the floats at a kernel's address are really kept.
struct Storage {
  float* data;
  std::int64_t floats_left;
  Counters* counters;  // Of global memory alone
};

/// One end of a transfer.
struct Window {
  tops::AddressSpace space;
  float* data;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t pitch;
  Counters* counters;
};

struct Transfer {
  long id;
  const tops_dte_ctx_t* context;
  Window to;
  Window from;
  std::vector<float> source_at_start;
};

/// A kernel thread's own. Threads share no lock here, which would hide races from a sanitizer.
struct Engine {
  std::vector<const tops_dte_ctx_t*> contexts;
  std::vector<Transfer> in_flight;
  long last_id = 0;
  Report counts;
};

Engine& engine();

/// Notes a fault, unless the launch has one already.
void record(const char* fault);

/// Notes a fault, and ends the thread.
[[noreturn]] void fail(const char* fault);

/// Fails unless `address` is in `space`, or if the thread's L1 is over budget.
Storage locate(tops::AddressSpace space, const float* address);

/// Fails if another thread has used these floats since the last barrier, and either one writes.
void note_shared_access(const float* begin, const float* end, bool writes);

}  // namespace griffin::gcu::model
