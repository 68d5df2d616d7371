/// How the CPU blocks a GEMM.
///
/// Weights are read as panels: kPanelColumns rows of a weight matrix, transposed, so that each k
/// is one line of adjacent values. WeightLayout::panels is all of a matrix's panels one
/// after another, filled up with zeros to whole blocks. It is the same for every instruction set.
#pragma once

#include <cstdint>

#include "core/dtype.h"

namespace griffin::nn::cpu {

/// The types that the microkernel widens as it loads them, in any layout. It reads float16 only
/// from panels, and any other weights are first converted to float32 panels.
inline constexpr core::DTypeSet<DType::float32, DType::bfloat16> kRegisterTypes;

/// One cache line of float32.
inline constexpr std::int64_t kPanelColumns = 16;

/// A strip is the rows whose accumulators are in registers together. Six rows by two vectors fill
/// AVX2's 16 registers, and six by four fill AVX-512's 32.
inline constexpr std::int64_t kStripRows = 6;

/// A block of weights stays in L2 while strips of input pass by. It takes 384 KiB, so with a gate
/// each of the two has half the K. A tuned block may be shallower, never deeper.
inline constexpr std::int64_t kBlockColumns = 64;
inline constexpr std::int64_t kBlockK = 1536;

/// A band of rows meets every block before the next band starts. It is long enough to repay
/// fetching a block, and short enough that its unfinished accumulators stay in cache.
inline constexpr std::int64_t kBandRows = 96 * kStripRows;

}  // namespace griffin::nn::cpu
