/// The vector code for quantised weights, compiled once for each instruction set.
#pragma once

#include <cstdint>
#include <string_view>

#include "nn/dense/cpu/quantized/layout.h"

namespace griffin::nn::cpu::packed {

/// A step of one token, as 16-bit integers times a power of two. Each is within 2^-15 of the step's
/// largest magnitude. If one is not finite, `scale` is NaN.
struct InputStep {
  std::int16_t values[kStepK];
  std::int32_t sums[2];  ///< Of the first half of `values`, and of all.
  float scale;
  float total;  ///< sums[1] · scale
};

/// What the codes of one step mean, for each row of a block.
struct alignas(64) Constants {
  float scales[2][kBlockColumns];  ///< Only q6_k has a second group in a step.
  float minimums[kBlockColumns];
  std::int32_t zero_points[kBlockColumns];
};

struct UnpackedStep {
  Constants constants;
  /// Codes less their zero point, two k at a time.
  std::int16_t pairs[kStepPairs][kBlockColumns][2];
};

/// A chunk is the steps that are unpacked together. It stays in L1 while strips pass by.
inline constexpr std::int64_t kChunkSteps = 4;
inline constexpr std::int64_t kChunkK = kChunkSteps * kStepK;

using InputChunk = InputStep[kChunkSteps];

union UnpackedChunk {
  UnpackedStep steps[kChunkSteps];
  /// Of fp8: its values, as float32 panels.
  float panels[kBlockPanels][kChunkK][kPanelColumns];
};

/// Accumulators lie in rows of kBlockColumns, aligned to 64 bytes.
struct Kernels {
  std::string_view target;

  /// Calls `quantize_group` for each group of a row.
  void (*quantize_row)(const float* weights, std::int64_t row, const quantized::Planes& out);

  /// Rounds `k` values, up to a chunk's, and fills their last step up with zeros.
  void (*round_input)(const float* values, std::int64_t k, InputStep* out);

  /// Unpacks so many steps, up to a chunk's, and moves the cursor past them.
  void (*unpack)(Cursor& cursor, std::int64_t steps, UnpackedChunk& out);

  /// acc += strip·chunkᵀ, for 2, 4 or 6 tokens and integer codes.
  void (*multiply_strip)(const InputChunk* strip, std::int64_t tokens, const UnpackedChunk& chunk,
                         std::int64_t steps, const Layout& layout, float* acc);

  /// acc += token·blockᵀ, straight from integer codes, with the very bits of `multiply_strip`.
  void (*multiply_token)(const InputChunk* token, Cursor block, float* acc);
};

/// For the best instruction set that this processor has.
const Kernels& kernels();

}  // namespace griffin::nn::cpu::packed
