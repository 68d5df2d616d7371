/// What the parts of the quantised GEMM share.
#pragma once

#include "nn/dense/cuda/hopper/operand_maps.h"
#include "nn/dense/cuda/quantized/plan.h"

namespace griffin::nn::tiled {

/// The direct epilogue stores this many tokens at a time.
inline constexpr int kBoxTokens = 64;

struct GemmArguments {
  hopper::OperandMaps input;
  CUtensorMap out_map;
  /// For each half of a tile's strips. They are the same unless the first is a gate.
  const std::byte* weights[2];
  const float* token_scales;  ///< Null, unless the input was rounded to fp8.
  const void* bias;
  ConstMatrix residual;
  Matrix out;
  Layout layout;
  GemmPlan plan;
  Epilogue epilogue;
  bool is_direct;  ///< Which epilogue it takes.
  int token_tiles;
  int feature_units;  ///< A unit is a tile for each of a cluster's sharers.
  int steps;
  int stages;
  int stage_bytes;
};

}  // namespace griffin::nn::tiled
