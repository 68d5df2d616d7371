#pragma once

#include <cstdint>

#include "core/cpu.h"

namespace griffin::core {

/// Wipes host memory when its scope ends, by a return, a failure or an interrupt.
class WipeGuard {
 public:
  WipeGuard(void* data, std::int64_t bytes) : data_(data), bytes_(bytes) {}
  WipeGuard(const WipeGuard&) = delete;
  WipeGuard& operator=(const WipeGuard&) = delete;
  ~WipeGuard() { wipe(data_, bytes_); }

 private:
  void* data_;
  std::int64_t bytes_;
};

}  // namespace griffin::core
