/// The memory limits that Docker, Kubernetes, Slurm and systemd set through control groups.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace griffin::core {

/// The fewest bytes left under a limit of this process's cgroup or of any ancestor, in v1 or v2.
/// Empty if none has a limit. /proc and the cgroup mounts are looked for under `root`.
std::optional<std::int64_t> cgroup_memory_left(const std::filesystem::path& root = "/");

}  // namespace griffin::core
