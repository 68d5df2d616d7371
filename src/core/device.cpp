#include "griffin/device.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/cpu.h"
#include "core/fail.h"
#include "core/gpu.h"

namespace griffin {
namespace {

std::optional<int> cuda_index(std::string_view name) {
  constexpr std::string_view kPrefix = "cuda:";
  if (name == "cuda") return 0;
  if (!name.starts_with(kPrefix)) return std::nullopt;
  const char* const end = name.data() + name.size();
  int index = 0;
  const auto [stop, error] = std::from_chars(name.data() + kPrefix.size(), end, index);
  if (error != std::errc{} || stop != end || index < 0) return std::nullopt;
  return index;
}

}  // namespace

const core::GpuInfo& core::require_gpu(std::string_view operation, Device device) {
  const GpuInventory& inventory = gpu_inventory();
  std::string found;
  for (const GpuInfo& gpu : inventory.usable) {
    if (gpu.device == device) return gpu;
    found += (found.empty() ? "found only " : ", ") + to_string(gpu.device);
  }
  const char* separator = found.empty() || inventory.shortfall.empty() ? "" : "; ";
  fail(ErrorCode::device_unavailable, operation, "{} is not available: {}{}{}", to_string(device),
       found, separator, inventory.shortfall);
}

Device Device::best() {
  const auto& gpus = core::gpu_inventory().usable;
  return gpus.empty() ? cpu() : gpus.front().device;
}

Device Device::parse(std::string_view name) {
  if (name == "auto") return best();
  if (name == "cpu") return cpu();
  const std::optional<int> index = cuda_index(name);
  if (!index) core::fail("device", "'{}' is not auto, cpu, cuda or cuda:N", name);
  return core::require_gpu("device", cuda(*index)).device;
}

std::vector<Device> parse_devices(std::string_view names) {
  std::vector<Device> listed;
  for (std::size_t start = 0; start <= names.size();) {
    const std::size_t end = std::min(names.find(',', start), names.size());
    const std::string_view name = names.substr(start, end - start);
    start = end + 1;
    if (name != "cuda:all") {
      listed.push_back(Device::parse(name));
      continue;
    }
    const core::GpuInventory& inventory = core::gpu_inventory();
    if (inventory.usable.empty()) {
      core::fail(ErrorCode::device_unavailable, "device", "cuda:all is not available: {}",
                 inventory.shortfall);
    }
    for (const core::GpuInfo& gpu : inventory.usable) listed.push_back(gpu.device);
  }
  return listed;
}

std::string to_string(Device device) {
  return device.is_cpu() ? "cpu" : fmt::format("cuda:{}", device.index());
}

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> all{core::cpu_info()};
  const auto& gpus = core::gpu_inventory().usable;
  all.insert(all.end(), gpus.begin(), gpus.end());
  return all;
}

DeviceInfo device_info(Device device) {
  if (device.is_cpu()) return core::cpu_info();
  return core::require_gpu("device_info", device);
}

}  // namespace griffin
