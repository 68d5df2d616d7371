/// How a kernel declares itself tunable. Nothing in this folder knows any kernel or knob.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/partition.h"
#include "core/tuning/values.h"
#include "griffin/device.h"

namespace griffin::tuning {

/// Far beyond any memory, and low enough that nothing derived from a size overflows.
inline constexpr std::int64_t kLargestSize = std::int64_t{1} << 40;

/// Something that a call must have in common with a measurement: a size, or one of some words.
struct Trait {
  std::string_view name;  ///< In the file.
  std::span<const std::string_view> words{};
};

struct Case;

/// All that it refers to is static.
struct Kernel {
  std::string_view name;  ///< The store's key. No two kernels have the same.
  std::span<const Trait> traits;
  std::span<const Knob* const> knobs;
  /// The rows of the calls that are like the measured one.
  core::Range (*reach)(const Case& measured, Device device);
  /// As in "4M rows, pinned host memory".
  std::string (*describe)(const Case& measured);

  friend bool operator==(const Kernel& a, const Kernel& b) { return a.name == b.name; }
};

/// A kernel on a problem.
struct Case {
  Kernel kernel;
  std::int64_t rows = 0;
  /// For each of the kernel's traits, the size or the index of the word.
  std::array<std::int64_t, 6> traits{};

  friend bool operator==(const Case&, const Case&) = default;
};

inline std::string describe(const Case& measured) {
  return std::string(measured.kernel.name) + ", " + measured.kernel.describe(measured);
}

inline core::Range reach_of(const Case& measured, Device device) {
  return measured.kernel.reach(measured, device);
}

/// What a planner settles on.
struct Choice {
  Case part;
  Values values;
  const Knob* shown_at_zero = nullptr;  ///< One for which zero is a choice too.
};

}  // namespace griffin::tuning
