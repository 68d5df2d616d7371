/// How the CPU's loops see Ctrl-C: they call core::check_interrupt once for each kWorkPerCheck, so
/// a short call pays nothing.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>

#include "core/interrupt.h"
#include "core/partition.h"

namespace griffin::nn::cpu {

/// In elements or multiply-adds. It takes from 20 microseconds, in a GEMM, to some tens of
/// milliseconds, in a strided copy to fresh pages.
inline constexpr std::int64_t kWorkPerCheck = 1 << 20;

/// For a loop whose steps differ in size. Each thread has its own.
class InterruptPacer {
 public:
  void add_work(std::int64_t work) {
    unchecked_ += work;
    if (unchecked_ < kWorkPerCheck) return;
    unchecked_ = 0;
    core::check_interrupt();
  }

 private:
  std::int64_t unchecked_ = 0;
};

/// A range of equal items in slices, with a check between them:
///
///     for (const core::Range slice : Slices({0, rows}, columns)) ...
///
/// An empty range has one empty slice.
class Slices {
 public:
  /// Each slice but the last is a multiple of `granule`.
  explicit Slices(core::Range items, std::int64_t work_per_item = 1, std::int64_t granule = 1)
      : rest_(items), length_(items.size()) {
    if (length_ * work_per_item <= kWorkPerCheck) return;
    length_ = core::round_up(core::ceil_div(kWorkPerCheck, work_per_item), granule);
  }

  [[nodiscard]] Slices begin() const { return *this; }
  [[nodiscard]] static std::default_sentinel_t end() { return {}; }
  bool operator==(std::default_sentinel_t /*end*/) const { return done_; }

  core::Range operator*() const {
    return {rest_.begin, std::min(rest_.begin + length_, rest_.end)};
  }

  Slices& operator++() {
    rest_.begin += length_;
    done_ = rest_.begin >= rest_.end;
    if (!done_) core::check_interrupt();
    return *this;
  }

 private:
  core::Range rest_;
  std::int64_t length_;
  bool done_ = false;
};

}  // namespace griffin::nn::cpu
