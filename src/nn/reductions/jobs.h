/// What the reductions ask of a back end. Arguments have been checked, and outputs are not empty.
/// A GPU's jobs run on the current device.
#pragma once

#include <cstdint>
#include <string_view>

#include "nn/common/matrix.h"
#include "nn/reductions/moments.h"

namespace griffin::nn::reductions {

enum class RowFunction : std::uint8_t { layer_norm, rms_norm, softmax };

/// Normalises each row. What is absent has a null pointer. An output may be an input.
struct Rows {
  RowFunction function;
  ConstMatrix x;
  Matrix out;
  ConstMatrix residual{};
  Matrix residual_out{};
  const void* weight = nullptr;
  const void* bias = nullptr;
  float eps = 0;
  int processors = 0;         ///< Of the GPU,
  std::int64_t l2_cache = 0;  ///< and its bytes of L2.
};

struct Variance {
  ConstMatrix x;  ///< One row, which may be empty.
  std::int64_t ddof;
  void* out;
  DType out_dtype;
  int blocks = 0;               ///< On a GPU.
  Moments* partials = nullptr;  ///< One for each block, if there are several.
};

void run_on_cpu(std::string_view operation, const Rows& job);
void run_on_cpu(std::string_view operation, const Variance& job);

void run_on_gpu(std::string_view operation, const Rows& job, StreamView stream);
void run_on_gpu(std::string_view operation, const Variance& job, StreamView stream);

}  // namespace griffin::nn::reductions
