/// The vector code, compiled once for each instruction set.
#pragma once

#include <cstdint>
#include <string_view>

#include "nn/dense/gemm.h"

namespace griffin::nn::cpu {

/// One block of weights, of any type and layout.
struct Block {
  const void* data = nullptr;
  std::int64_t stride = 0;  ///< The elements between panels, or between the rows of a matrix.
  DType dtype = DType::float32;
  WeightLayout layout = WeightLayout::panels;
  bool is_one_panel = false;  ///< The accumulators of the other columns may be left undefined.
};

/// Accumulators lie in rows of kBlockColumns. They and all panels are aligned to 64 bytes.
struct Kernels {
  std::string_view target;

  /// Whether several rows can take a panel alone. One row always can.
  bool strips_take_panels;

  /// acc = strip·blockᵀ, plus the old acc if `add`. The strip is float32, of up to kStripRows.
  void (*multiply)(const ConstMatrix& strip, const Block& block, bool add, float* acc);

  /// acc = silu(gate) * acc, over a multiple of kPanelColumns values.
  void (*silu_mul)(const float* gate, float* acc, std::int64_t count);

  /// acc = activation(acc), over a multiple of kPanelColumns values. It has no gate.
  void (*activate)(Epilogue activation, float* acc, std::int64_t count);

  /// Adds a matrix of any type to the first rows and columns of `acc`.
  void (*add)(const ConstMatrix& terms, float* acc);

  /// Turns up to a block of weights into a whole block of adjacent float32 panels.
  void (*transpose)(const ConstMatrix& weights, float* panels);

  /// The same for weights in WeightLayout::in_out, whose rows only need cutting up.
  void (*cut)(const ConstMatrix& weights, float* panels);

  /// Rounds the first rows and columns of `acc` into `out`.
  void (*store)(const float* acc, const Matrix& out);
};

/// For the best instruction set that this processor has.
const Kernels& kernels();

}  // namespace griffin::nn::cpu
