/// Bringing matrices into the tiles of pair_product.h, and out of them. Tiles are filled up with
/// zeros along K.
#pragma once

#include <cstdint>

#include "nn/common/cpu/pair_product.h"
#include "nn/common/matrix.h"

namespace griffin::nn::cpu {

/// A float32 number is exactly the sum of this many bfloat16 terms, of eight bits each.
inline constexpr std::int64_t kFloatTerms = 3;

constexpr std::int64_t terms_of(DType dtype) { return dtype == DType::float32 ? kFloatTerms : 1; }

struct PairLayout {
  /// Makes a left matrix. A float32 row becomes a row for each term, the largest first.
  void (*to_left)(const ConstMatrix& rows, core::BFloat16* left);

  /// Adds up the accumulators of each row's terms, into the first `rows`.
  void (*sum_terms)(float* acc, std::int64_t rows);

  /// Makes a right matrix, of adjacent panels, from up to kPairColumns bfloat16 rows along K.
  void (*rows_to_right)(const ConstMatrix& rows, core::BFloat16* right);

  /// The same from [K, up to kPairColumns].
  void (*columns_to_right)(const ConstMatrix& columns, core::BFloat16* right);

  /// Turns a panel into `k` lines of float32, with a lane for each column.
  void (*widen_panel)(const core::BFloat16* panel, std::int64_t k, float* lines);
};

/// For the best instruction set that this processor has.
const PairLayout& pair_layout();

}  // namespace griffin::nn::cpu
