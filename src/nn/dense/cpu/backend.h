/// What the operators ask of the CPU. Arguments have been checked, and outputs are not empty.
#pragma once

#include "core/tuning/values.h"
#include "griffin/buffer.h"
#include "nn/dense/cpu/blocking.h"
#include "nn/dense/gemm.h"

namespace griffin::nn::knob {

inline constexpr tuning::Knob kThreads{"threads", 1, 1 << 12};
/// Passes start at multiples of kPanelColumns, with a gate too.
inline constexpr tuning::Knob kBlockK{"block_depth", 128, cpu::kBlockK, 2 * cpu::kPanelColumns};
inline constexpr tuning::Knob kBandRows{"band_rows", cpu::kStripRows, 2304, cpu::kStripRows};

}  // namespace griffin::nn::knob

namespace griffin::nn::cpu {

std::int64_t gemm_scratch_size(const GemmShape& shape, const tuning::Values& tuned);
void run_gemm(const Gemm& gemm, const tuning::Values& tuned, std::byte* scratch);

/// What `run_gemm` makes of `tuned`.
tuning::Values gemm_values(const GemmShape& shape, const tuning::Values& tuned);

/// `weight` in WeightLayout::panels, and still of its own type. It may be empty.
Buffer pack_panels(const ConstMatrix& weight);

/// Copies the rows that `ids` name out of such a weight. `out` has its type.
void unpack_rows(const ConstMatrix& packed, const ConstTensorView& ids, const Matrix& out);

}  // namespace griffin::nn::cpu
