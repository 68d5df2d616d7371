#include "bench/cuda/power.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>

#include "bench/cuda/nvml.h"

namespace griffin::bench {
namespace {

using namespace std::chrono_literals;

// A card renews its readings about ten times a second.
constexpr auto kSettling = 150ms;
constexpr auto kInterval = 50ms;
constexpr int kReadings = 3;

std::optional<Power> watch_sensors(Device device) {
  std::this_thread::sleep_for(kSettling);
  Power power;
  for (int i = 0; i < kReadings; ++i) {
    std::this_thread::sleep_for(kInterval);
    const std::optional<SensorReading> reading = read_sensors(device);
    if (!reading) return {};
    power.watts += reading->watts / kReadings;
    power.megahertz += reading->megahertz / kReadings;
    power.celsius = std::max(power.celsius, reading->celsius);
    power.throttled |= reading->throttled;
  }
  return power;
}

}  // namespace

std::optional<Power> measure_power(Device device, const Timer& timer) {
  if (!read_sensors(device)) return {};
  std::future<std::optional<Power>> watched = std::async(std::launch::async, watch_sensors, device);
  double seconds = 0;
  int runs = 0;
  do {
    seconds += timer();
    ++runs;
  } while (watched.wait_for(0s) != std::future_status::ready);
  std::optional<Power> power = watched.get();
  if (power) power->joules = power->watts * seconds / runs;
  return power;
}

}  // namespace griffin::bench
