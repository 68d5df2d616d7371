/// What the host model saw of a launch.
#pragma once

#include <cstdint>
#include <string>

namespace griffin::gcu::model {

/// A thread's whole stack counts as L1, and AddressSanitizer pads every variable on it.
#ifdef __SANITIZE_ADDRESS__
constexpr int kL1Bytes = (GRIFFIN_GCU_L1_KIB + 64) << 10;
#else
constexpr int kL1Bytes = GRIFFIN_GCU_L1_KIB << 10;
#endif

struct Report {
  /// The first fault, as "NAME, in block B, thread T". Empty if there was none.
  std::string fault;
  std::int64_t synchronous_transfers = 0;  // These wait by themselves.
  std::int64_t asynchronous_transfers = 0;
  std::int64_t waits = 0;
  std::size_t most_in_flight = 0;  // In one thread
  std::int64_t barriers = 0;       // Summed over blocks
  std::int64_t bytes[3][3] = {};   // [to][from], by address space
};

const Report& last_launch();

struct Traffic {
  std::int64_t bytes_read;
  std::int64_t bytes_written;
};

/// What kernels have moved out of and into an allocation since it was made.
Traffic traffic_of(const float* allocation);

}  // namespace griffin::gcu::model
