#include "bench/ec/public_keys_demo.h"

#include "bench/ec/measure.h"
#include "bench/ec/peer.h"
#include "core/cpu.h"

namespace griffin::bench {

Record public_keys_demo(Device device, bool constant_time) {
  if (device.is_cpu()) {
    return race_on_cpu("public_keys", {.rows = std::int64_t{32 * 1024} * core::cpu_threads(),
                                       .constant_time = constant_time});
  }
  Workload workload({.rows = rows_that_fit(4 * kMega, device), .constant_time = constant_time},
                    device);
  const ec::KeyTable table(device, kEndlessRows, {.max_memory = 2'000'000'000});
  Record record = time_with_table("public_keys", workload, constant_time ? nullptr : &table);
  record.peers.push_back(time_peer(workload.shape()));
  return record;
}

}  // namespace griffin::bench
