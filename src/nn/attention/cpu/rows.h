/// The scalar work on single rows, at the edges of the vector kernels.
#pragma once

#include <limits>

#include "core/partition.h"
#include "nn/attention/problem.h"

namespace griffin::nn::attend {

inline constexpr float kHiddenScore = -std::numeric_limits<float>::infinity();

/// Widens and scales a query.
void read_query(const Problem& problem, Position at, float* query);

/// Adds the mask to a query's scores for `keys`, which are `step` apart, and hides those that it
/// does not see. If there is a mask, it sets `seen` for the others.
void hide_keys(const Problem& problem, Position at, const Sequence& sequence, core::Range keys,
               float* scores, std::int64_t step, bool* seen);

/// Writes accumulators / total, or zeros if the total is zero.
void write_result(const Problem& problem, Position at, const float* acc, float total);

/// What one split leaves of a row: its largest score, its total weight, and then its accumulators.
inline constexpr int kPartialHeader = 2;

/// Writes a row from the adjacent partial results of its splits.
void merge_splits(const Problem& problem, Position at, const float* partials, int splits);

}  // namespace griffin::nn::attend
