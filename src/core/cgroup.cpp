// The formats are those of cgroups(7), proc_pid_mountinfo(5) and the kernel's cgroup documents.
#include "core/cgroup.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

namespace griffin::core {
namespace {

namespace fs = std::filesystem;

struct CgroupVersion {
  std::string_view file_system;
  std::string_view controller;  ///< v2 has one hierarchy for all, and names none.
  /// Past memory.high the kernel does not kill, but without swap it all but stops the process.
  std::array<std::string_view, 2> limit_files;
  /// In memory.stat, descendants included. The rest is mostly file cache, which gives way.
  std::array<std::string_view, 2> unreclaimable;
};

constexpr std::array kCgroupVersions{
    CgroupVersion{"cgroup", "memory", {"memory.limit_in_bytes"}, {"total_rss", "total_shmem"}},
    CgroupVersion{"cgroup2", "", {"memory.max", "memory.high"}, {"anon", "shmem"}}};

bool lists(const std::string& names, std::string_view name) {
  return ("," + names + ",").find("," + std::string(name) + ",") != std::string::npos;
}

/// From lines of the form "4:cpu,memory:/slurm/job_7".
std::optional<fs::path> own_cgroup(const fs::path& root, const CgroupVersion& version) {
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(file, id, ':') &&
                                          std::getline(file, controllers, ':') &&
                                          std::getline(file, path);) {
    if (lists(controllers, version.controller)) return path;
  }
  return std::nullopt;
}

/// mountinfo writes a space or a backslash as three octal digits, and systemd's names hold both.
std::string unescaped(std::string path) {
  for (std::size_t at = 0; (at = path.find('\\', at)) != std::string::npos; ++at) {
    path.replace(at, 4, 1, static_cast<char>(std::strtol(path.substr(at + 1, 3).c_str(), {}, 8)));
  }
  return path;
}

/// The folders of the process's cgroup and of each ancestor that a mount shows.
std::vector<fs::path> cgroup_folders(const fs::path& root, const CgroupVersion& version) {
  const std::optional<fs::path> own = own_cgroup(root, version);
  std::vector<fs::path> folders;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; own && std::getline(mounts, line);) {
    // "40 36 0:36 TOP MOUNT_POINT options... - FILE_SYSTEM source CONTROLLERS"
    std::istringstream words(line);
    const std::vector<std::string> fields(std::istream_iterator<std::string>(words), {});
    if (fields.size() < 10 || fields.end()[-3] != version.file_system) continue;
    if (!version.controller.empty() && !lists(fields.back(), version.controller)) continue;
    // A container's mount may begin below the top of the hierarchy.
    const fs::path below = own->lexically_relative(unescaped(fields[3]));
    if (below.empty() || *below.begin() == "..") continue;
    folders.push_back(root / fs::path(unescaped(fields[4])).relative_path());
    for (const fs::path& step : below) {
      if (step != ".") folders.push_back(folders.back() / step);
    }
  }
  return folders;
}

std::optional<std::int64_t> memory_left_in(const fs::path& folder, const CgroupVersion& version) {
  // For no limit v2 writes "max", and v1 the largest multiple of a page.
  constexpr std::int64_t kNoLimit = std::int64_t{1} << 62;
  std::int64_t limit = kNoLimit;
  for (const std::string_view name : version.limit_files) {
    std::int64_t bytes = 0;
    if (!name.empty() && std::ifstream(folder / name) >> bytes) limit = std::min(limit, bytes);
  }
  std::int64_t used = 0;
  std::ifstream statistics(folder / "memory.stat");
  std::string key;
  for (std::int64_t bytes = 0; statistics >> key >> bytes;) {
    if (std::ranges::count(version.unreclaimable, key) > 0) used += bytes;
    // Only v1 has this, which covers the ancestors outside a container.
    if (key == "hierarchical_memory_limit") limit = std::min(limit, bytes);
  }
  if (limit == kNoLimit) return std::nullopt;
  return std::max<std::int64_t>(limit - used, 0);
}

}  // namespace

std::optional<std::int64_t> cgroup_memory_left(const fs::path& root) {
  std::optional<std::int64_t> least;
  for (const CgroupVersion& version : kCgroupVersions) {
    for (const fs::path& folder : cgroup_folders(root, version)) {
      const std::optional<std::int64_t> left = memory_left_in(folder, version);
      if (left && (!least || *left < *least)) least = left;
    }
  }
  return least;
}

}  // namespace griffin::core
