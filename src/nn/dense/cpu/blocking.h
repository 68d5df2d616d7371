/// How the CPU blocks a GEMM.
///
/// Weights are read as panels: kPanelColumns rows of a weight matrix, transposed, so that each k
/// is one line of adjacent values. WeightLayout::panels is all of a matrix's panels one
/// after another, filled up with zeros to whole blocks. In bfloat16 a line has two k for each
/// column, as AMX reads them, and K is filled up to whole tiles. It is the same for every
/// instruction set.
#pragma once

#include <cstdint>

#include "core/dtype.h"
#include "core/partition.h"
#include "nn/common/cpu/pair_product.h"

namespace griffin::nn::cpu {

/// One cache line of float32.
inline constexpr std::int64_t kPanelColumns = 16;

/// The K of a panel in WeightLayout::panels.
constexpr std::int64_t packed_k(DType dtype, std::int64_t k) {
  return dtype == DType::bfloat16 ? core::round_up(k, kTileK) : k;
}

/// A strip is the rows whose accumulators are in registers together. Six rows by two vectors fill
/// AVX2's 16 registers, and six by four fill AVX-512's 32.
inline constexpr std::int64_t kStripRows = 6;

/// Beyond this, widening packed 16-bit weights once is faster than widening them for each strip.
inline constexpr std::int64_t kMostRowsInPlace = 12 * kStripRows;

/// A block of weights stays in L2 while strips of input pass by. It takes 384 KiB, so with a gate
/// each of the two has half the K. A tuned block may be shallower, never deeper.
inline constexpr std::int64_t kBlockColumns = 64;
inline constexpr std::int64_t kBlockK = 1536;

/// A band of rows meets every block before the next band starts. It is long enough to repay
/// fetching a block, and short enough that its unfinished accumulators stay in cache.
inline constexpr std::int64_t kBandRows = 96 * kStripRows;

}  // namespace griffin::nn::cpu
