#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <random>
#include <span>
#include <vector>

#include "cli/mpi/ranks.h"

namespace griffin::cli {

/// A scan looks for a transaction's second payment only beside its first, so it misses one whose
/// row lies elsewhere. This finds such rows, in any batch, file or rank, at 8 bytes a transaction.
class ScatterGuard {
 public:
  /// Notes successive rows that were scanned as one transaction.
  void add(std::span<const std::uint8_t> tweak, std::span<const std::uint8_t> outputs,
           bool is_paid);

  /// Throws if a paid tweak also came with other outputs. All ranks call it, after their last rows.
  void check(const Ranks& ranks) const;

 private:
  /// Of a tweak, since it is the same in every format.
  using X = std::array<std::uint8_t, 32>;

  struct Paid {
    X x;
    std::size_t outputs;  ///< Their hash.
  };

  [[nodiscard]] std::size_t fingerprint(const X& x) const;

  /// So that nobody can make two transactions that collide, and stop a wallet's scans with them.
  std::array<std::uint32_t, 2> salt_{std::random_device()(), std::random_device()()};
  std::vector<Paid> paid_;
  std::deque<std::size_t> unpaid_;  ///< Fingerprints.
};

}  // namespace griffin::cli
