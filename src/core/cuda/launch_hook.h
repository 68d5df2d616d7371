/// Lets a benchmark see every kernel launch.
#pragma once

#include <functional>

#include "core/cuda/launch.h"

namespace griffin::core::cuda {

/// While one lives, the launches of every thread pass through it. There can be one at a time, and
/// no call may be under way when it begins or ends.
class LaunchHook {
 public:
  /// Must call `queue` once, which launches the kernel.
  using Handler =
      std::function<void(const Launch&, const void* kernel, const std::function<void()>& queue)>;

  explicit LaunchHook(Handler handler);
  LaunchHook(const LaunchHook&) = delete;
  LaunchHook& operator=(const LaunchHook&) = delete;
  ~LaunchHook();

 private:
  Handler handler_;
};

}  // namespace griffin::core::cuda
