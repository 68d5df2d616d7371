/// The curve's arithmetic on several rows at once, in the lanes of AVX-512 IFMA.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "ec/math/windows.h"
#include "ec/ops/multiplication.h"

namespace griffin::ec::cpu::lanes {

/// Kernels take rows in packs of this many. The scratch has kRowBytes for each row of each pack.
inline constexpr std::int64_t kPackRows = 16;
inline constexpr std::int64_t kRowBytes = 224;

/// A pack takes about as long as three rows alone.
inline constexpr std::int64_t kLeastRows = 4;

/// Enough that the inversion is 6% of a batch's additions, and few enough to stay in L2.
inline constexpr std::int64_t kBatchRows = 4096;

/// More than the kernels use, with a signal's frame on top.
inline constexpr std::size_t kStackBytes = 96 << 10;

/// Of k·P.
inline constexpr int kPointWindow = 5;

/// A window of the constant-time table, limb by limb, so that a permute picks among 16 entries.
struct alignas(64) SlicedWindow {
  static constexpr int kBits = 7;
  static constexpr int kEntries = 1 << (kBits - 1);

  std::array<std::array<std::uint64_t, kEntries>, 10> limbs;  ///< Five of x, and then five of y.
};

/// Where the multiples of G are. With `sliced` they are read, and added, in constant time.
struct Windows {
  TableView table;
  const SlicedWindow* sliced = nullptr;
};

/// For one thread. The caller wipes the scratch, and kStackBytes of the stack.
struct Kernels {
  const char* name;

  /// k·G and P + k·G.
  void (*fixed_base)(const Multiplication& job, const Windows& windows, void* scratch);

  /// k·P, in constant time.
  void (*variable_base)(const Multiplication& job, int window, void* scratch);

  /// `sums[i]` = `points[i]` + `addend`, for whole packs of distinct additions.
  void (*add_to_each)(std::span<const TableEntry> points, const TableEntry& addend,
                      TableEntry* sums, void* scratch);

  /// Decodes up to a pack of points, and returns a bit for each that is valid. It fills all of
  /// `decoded`.
  unsigned (*decode)(InputColumn points, Format format, std::int64_t count,
                     std::array<TableEntry, kPackRows>& decoded);
};

/// Null on a processor without IFMA, and under GRIFFIN_PORTABLE=1.
const Kernels* kernels();

/// Makes `kernels` return these on any processor, until it is given null. For tests.
void substitute(const Kernels* kernels);

/// Built on first use.
Windows constant_time_windows();

// The kernels leave these two to scalar code, which Valgrind can follow.

/// Word i of a half of row r's scalar is at [half][i][r].
using SplitScalars = std::array<std::array<std::array<std::uint64_t, kPackRows>, 4>, 2>;

/// The signed bits of the GLV halves of up to a pack of scalars. The last fills the pack.
SplitScalars split_scalars(InputColumn scalars, core::Range rows);

/// Inverts each value modulo p, in constant time. None may be zero.
void invert_each(std::array<Uint256, kPackRows>& values);

namespace ifma {
extern const Kernels kKernels;
}
namespace twin {
extern const Kernels kKernels;  ///< Only tests have these.
}

}  // namespace griffin::ec::cpu::lanes
