/// What a back end gives the operations: a family of kernels for every form of multiplication,
/// and those for groups of points.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/tuning/values.h"
#include "ec/math/recoding.h"
#include "ec/math/windows.h"
#include "ec/ops/multiplication.h"

namespace griffin::ec {

/// The least scratch with which something runs at all, and the most that it can use.
struct ScratchNeed {
  std::int64_t least = 0;
  std::int64_t best = 0;
};

struct Context;
struct Matching;
struct Summation;

struct Multiplier {
  /// Whether k·G reads the table that is planned for the call. If not, none is built.
  bool reads_table = false;

  /// The least is never tuned, and never falls as `rows` grows.
  ScratchNeed (*scratch_need)(Form form, std::int64_t rows, Device device,
                              const tuning::Values& tuned);

  /// The CPU's returns with the results. It checks for interrupts, and wipes its stack and scratch.
  /// A GPU's queues its kernels, on the current device. Its caller wipes the scratch.
  void (*run)(const Multiplication& job, const Context& context);

  // These two take no scratch, and are the same in both of a back end's families.
  void (*sum)(const Summation& job, const Context& context);   ///< In variable time.
  void (*match)(const Matching& job, const Context& context);  ///< In constant time.

  /// What `run` makes of `tuned` with that many bytes of scratch. Null if it has no knobs.
  tuning::Values (*settings)(Form form, std::int64_t rows, Device device, std::int64_t scratch,
                             const tuning::Values& tuned) = nullptr;
};

/// One device, ready for an operation's steps.
struct Context {
  std::string_view operation;  ///< The public function, for errors and logs.
  const Multiplier& multiplier;
  TableView table;    ///< With no entries, unless the multiplier reads it.
  Workspace scratch;  ///< On the device that computes. At least the multiplier's least.
  StreamView stream;
  const tuning::Values& tuned;

  [[nodiscard]] Device device() const { return scratch.device; }

  void multiply(const Multiplication& job) const { multiplier.run(job, *this); }
  void sum(const Summation& job) const { multiplier.sum(job, *this); }
  void match(const Matching& job) const { multiplier.match(job, *this); }
};

inline constexpr TableView kNoTable{nullptr, WindowLayout(kNarrowestWindow)};

namespace knob {

/// The signed window of k·P, on either back end.
inline constexpr tuning::Knob kPointWindow{"ladder_window", 1, kWidestPointWindow};

}  // namespace knob
}  // namespace griffin::ec
