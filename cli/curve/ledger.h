#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "cli/mpi/ranks.h"

namespace griffin::cli {

/// What some successive batches hold.
struct Tally {
  std::int64_t lines = 0;
  std::int64_t rows = 0;  ///< Invalid ones too.
  std::int64_t invalid = 0;
  std::int64_t commented_rows = 0;
  std::int64_t empty_lines = 0;           ///< That a row follows.
  std::int64_t trailing_empty_lines = 0;  ///< After the last row.
  std::int64_t warnings = 0;              ///< Batches with an ID that could be a key.
  std::int64_t bytes = 0;                 ///< Of output.

  Tally& operator+=(const Tally& more) {
    if (more.rows > 0) empty_lines += std::exchange(trailing_empty_lines, 0) + more.empty_lines;
    trailing_empty_lines += more.trailing_empty_lines;
    lines += more.lines;
    rows += more.rows;
    invalid += more.invalid;
    commented_rows += more.commented_rows;
    warnings += more.warnings;
    bytes += more.bytes;
    return *this;
  }
};

/// Puts the batches of all ranks in the input's order. The parts of a file are dealt to the ranks
/// in turn, and each part is one batch or more. Every rank keeps the same account.
class Ledger {
 public:
  explicit Ledger(const Ranks& ranks) : ranks_(ranks) {}

  /// Enters this rank's next batch, once all before it have been. Returns what they held.
  Tally enter(const Tally& batch, bool ends_part) {
    while (true) {
      if (const std::optional<Tally> before = exchange({batch, true, ends_part})) return *before;
    }
  }

  /// After this rank's last batch: waits for those of the others, and returns what all held.
  Tally close() {
    while (!is_closed_) exchange({});
    return total_;
  }

 private:
  struct Offer {
    Tally batch;
    bool is_made = false;
    bool ends_part = false;
  };

  /// Takes the offers that follow on, one a rank at most. Returns what precedes `own`, if taken.
  std::optional<Tally> exchange(const Offer& own) {
    const std::vector<Offer> offers = ranks_.gather(own);
    is_closed_ = !offers[turn_].is_made;
    std::optional<Tally> before;
    for (std::size_t taken = 0; taken < offers.size() && offers[turn_].is_made; ++taken) {
      if (turn_ == ranks_.seat().rank) before = total_;
      total_ += offers[turn_].batch;
      if (!offers[turn_].ends_part) break;
      turn_ = (turn_ + 1) % ranks_.seat().ranks;
    }
    return before;
  }

  const Ranks& ranks_;
  int turn_ = 0;  ///< The rank whose part comes next.
  Tally total_;
  bool is_closed_ = false;
};

}  // namespace griffin::cli
