#include "bench/nn/rivals.h"

#include "core/gpu.h"

namespace griffin::bench {

void race(Device device, const Work& ours, const std::optional<Contender>& peer,
          const Timing& timing, Record& record) {
  const double unit = device.is_cpu() ? 1e9 : 1e12;
  const Contender peak = device.is_cpu() ? fma_peak(record.operations) : Contender{};
  std::vector<Work> works{ours};
  if (peer) works.push_back(peer->work);
  if (peak.work) works.push_back(peak.work);
  const auto [measured, seconds] = measure_in_turns(device, works, timing);

  record.unit = device.is_cpu() ? "GFLOP/s" : "TFLOP/s";
  record.measured = measured;
  record.rate = record.operations / seconds[0] / unit;
  if (peer) record.peers = {{peer->name, peer->operations / seconds[1] / unit, true}};
  if (peak.work) {
    record.ceilings = {{peak.name, peak.operations / seconds.back() / unit, true}};
  } else if constexpr (core::kCudaBuilt) {
    record.ceilings = {tensor_core_ceiling(device)};
  }
}

}  // namespace griffin::bench
