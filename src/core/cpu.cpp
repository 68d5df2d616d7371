#include "core/cpu.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>

#include "core/cgroup.h"

namespace griffin::core {
namespace {

/// The value on the first "key: value" line of a file.
std::optional<std::string> find_field(std::istream&& file, std::string_view key) {
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(key)) continue;
    const std::size_t value = line.find_first_not_of(" \t:", key.size());
    if (value != std::string::npos) return line.substr(value);
  }
  return std::nullopt;
}

std::int64_t pages_in_bytes(int sysconf_name) {
  return std::int64_t{sysconf(sysconf_name)} * sysconf(_SC_PAGESIZE);
}

}  // namespace

std::string cpu_name(std::istream&& cpuinfo) {
  std::string first_cpu;
  for (std::string line; std::getline(cpuinfo, line) && !line.empty();) first_cpu += line + '\n';
  const auto field = [&](std::string_view key) {
    return find_field(std::istringstream(first_cpu), key);
  };
  const std::string brand = field("model name").value_or("CPU");
  const auto family = field("cpu family");
  const auto model = field("model\t");
  return family && model ? fmt::format("{} (family {}, model {})", brand, *family, *model) : brand;
}

DeviceInfo cpu_info() {
  static const std::string name = cpu_name(std::ifstream("/proc/cpuinfo"));
  return {.device = Device::cpu(),
          .name = name,
          .processors = cpu_threads(),
          .memory = pages_in_bytes(_SC_PHYS_PAGES)};
}

std::int64_t free_host_memory() {
  const auto kibibytes = find_field(std::ifstream("/proc/meminfo"), "MemAvailable");
  const std::int64_t available =
      kibibytes ? std::stoll(*kibibytes) * 1024 : pages_in_bytes(_SC_AVPHYS_PAGES);
  return std::min(available, cgroup_memory_left().value_or(available));
}

void wipe(void* data, std::int64_t bytes) {
  if (bytes > 0) explicit_bzero(data, static_cast<std::size_t>(bytes));
}

}  // namespace griffin::core
