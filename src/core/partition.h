/// Dividing work among workers: threads on the CPU, blocks on a GPU.
#pragma once

#include <algorithm>
#include <cstdint>

namespace griffin::core {

constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  [[nodiscard]] constexpr std::int64_t size() const { return end - begin; }
};

/// A worker's contiguous share of `total` items. Shares start at multiples of `granule`, and
/// differ by at most one granule.
constexpr Range share_of(std::int64_t total, std::int64_t workers, std::int64_t worker,
                         std::int64_t granule = 1) {
  const std::int64_t granules = ceil_div(total, granule);
  const auto start = [&](std::int64_t index) {
    return std::min(total,
                    (granules / workers * index + std::min(index, granules % workers)) * granule);
  };
  return {start(worker), start(worker + 1)};
}

/// As many workers as get `least_share` items each: at least one, and at most `available`.
constexpr int workers_for(std::int64_t total, std::int64_t least_share, int available) {
  return static_cast<int>(std::clamp<std::int64_t>(total / least_share, 1, available));
}

}  // namespace griffin::core
