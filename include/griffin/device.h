#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace griffin {

/// Where memory lives and work runs: the CPU, or one CUDA GPU. Naming a device does not open it.
class Device {
 public:
  /// The CPU.
  constexpr Device() = default;

  static constexpr Device cpu() { return {}; }
  static constexpr Device cuda(int index = 0) { return {true, index}; }

  /// The first GPU that Griffin can use, or else the CPU.
  static Device best();

  /// Reads "auto", "cpu", "cuda" or "cuda:N". Throws, with the reason, if there is no such device.
  static Device parse(std::string_view name);

  [[nodiscard]] constexpr bool is_cpu() const { return !is_cuda_; }
  [[nodiscard]] constexpr bool is_cuda() const { return is_cuda_; }
  [[nodiscard]] constexpr int index() const { return index_; }

  friend constexpr bool operator==(Device, Device) = default;

 private:
  constexpr Device(bool is_cuda, int index) : is_cuda_(is_cuda), index_(index) {}

  bool is_cuda_ = false;
  int index_ = 0;
};

/// "cpu" or "cuda:N".
std::string to_string(Device device);

/// Reads names with commas between them, as in "cuda:0,cpu". "cuda:all" stands for every GPU.
std::vector<Device> parse_devices(std::string_view names);

struct DeviceInfo {
  Device device;
  std::string name;
  int processors = 0;          ///< CPU threads, or a GPU's multiprocessors.
  std::int64_t memory = 0;     ///< Bytes installed.
  int compute_capability = 0;  ///< 90 for sm_90; 0 for the CPU.
};

/// The CPU, then every GPU that Griffin can use.
std::vector<DeviceInfo> devices();

/// Throws, with the reason, if there is no such device.
DeviceInfo device_info(Device device);

}  // namespace griffin
