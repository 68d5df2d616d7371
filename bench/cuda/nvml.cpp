#include "bench/cuda/nvml.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <cstdint>

#include "core/cuda/runtime.h"

namespace griffin::bench {
namespace {

// NVML's header is an optional part of the toolkit, so the little that is needed is stated here.
constexpr int kSuccess = 0;
constexpr int kDieSensor = 0;
constexpr int kMultiprocessorClock = 1;

/// The plain power reading is a mean over the last second, which would mix in earlier cases.
constexpr std::uint32_t kInstantMilliwatts = 186;

/// The power cap, the hardware's slowdown, heat as software and hardware see it, and the power
/// brake.
constexpr std::uint64_t kThrottlingReasons = 0x4 | 0x8 | 0x20 | 0x40 | 0x80;

struct FieldValue {
  std::uint32_t field = 0;
  std::uint32_t scope = 0;
  std::int64_t timestamp = 0;
  std::int64_t latency = 0;
  int type = 0;
  int status = 0;
  alignas(8) std::uint32_t value = 0;
};

void* open_library() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  if (library == nullptr) return nullptr;
  const auto start = reinterpret_cast<int (*)()>(dlsym(library, "nvmlInit_v2"));
  return start != nullptr && start() == kSuccess ? library : nullptr;
}

/// Whether the function exists and succeeded.
template <class... Arguments>
bool call(const char* name, Arguments... arguments) {
  static void* const library = open_library();
  if (library == nullptr) return false;
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  return function != nullptr && function(arguments...) == kSuccess;
}

}  // namespace

std::optional<SensorReading> read_sensors(Device device) {
  // NVML numbers the cards in its own way.
  std::array<char, 32> bus{};
  if (cudaDeviceGetPCIBusId(bus.data(), bus.size(), device.index()) != cudaSuccess) return {};
  void* card = nullptr;
  FieldValue milliwatts{.field = kInstantMilliwatts};
  unsigned celsius = 0;
  unsigned megahertz = 0;
  std::uint64_t reasons = 0;
  const bool read = call("nvmlDeviceGetHandleByPciBusId_v2", bus.data(), &card) &&
                    call("nvmlDeviceGetFieldValues", card, 1, &milliwatts) &&
                    milliwatts.status == kSuccess &&
                    call("nvmlDeviceGetTemperature", card, kDieSensor, &celsius) &&
                    call("nvmlDeviceGetClockInfo", card, kMultiprocessorClock, &megahertz) &&
                    call("nvmlDeviceGetCurrentClocksEventReasons", card, &reasons);
  if (!read) return {};
  return SensorReading{milliwatts.value / 1e3, static_cast<double>(celsius),
                       static_cast<double>(megahertz), (reasons & kThrottlingReasons) != 0};
}

std::string driver_version() {
  std::array<char, 80> version{};
  const auto size = static_cast<unsigned>(version.size());
  return call("nvmlSystemGetDriverVersion", version.data(), size) ? version.data() : "";
}

std::string toolkit_version() {
  return fmt::format("{}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
}

}  // namespace griffin::bench
