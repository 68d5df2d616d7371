/// The GEMM that every dense layer is made of, on any device. M counts tokens, N output features
/// and K input features.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "griffin/stream.h"
#include "griffin/tensor.h"
#include "nn/common/matrix.h"

namespace griffin::nn {

enum class WeightLayout : std::uint8_t {
  out_in,  ///< [N, K], or K-major.
  in_out,  ///< [K, N], or N-major.
  panels,  ///< See cpu/blocking.h. The pitch means nothing.
};

struct Weight {
  ConstMatrix matrix;
  WeightLayout layout = WeightLayout::out_in;
  bool is_final = false;  ///< No kernel that may still be running writes it.
};

/// The activation that is fused into the GEMM.
enum class Epilogue : std::uint8_t {
  none,
  silu,
  gelu_erf,
  gelu_tanh,
  swiglu,  ///< out = silu(input·gateᵀ) * (input·weightᵀ), with no bias and no residual.
  relu,
};

constexpr int weight_count(Epilogue epilogue) { return epilogue == Epilogue::swiglu ? 2 : 1; }

constexpr std::string_view name_of(Epilogue epilogue) {
  switch (epilogue) {
    case Epilogue::none:
      return "plain";
    case Epilogue::silu:
      return "silu";
    case Epilogue::gelu_erf:
      return "gelu_erf";
    case Epilogue::gelu_tanh:
      return "gelu_tanh";
    case Epilogue::swiglu:
      return "swiglu";
    case Epilogue::relu:
      return "relu";
  }
  return {};
}

/// All that the choice of a kernel depends on.
struct GemmShape {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  DType dtype = DType::float32;  ///< Of the weights.
  Epilogue epilogue = Epilogue::none;
};

/// out = activation(input·weightᵀ + bias) + residual
struct Gemm {
  std::string_view operation;  ///< The public function.
  Device device;
  ConstMatrix input;  ///< [M, K], of gemm_input_dtype.
  Weight weight;      ///< [N, K], unless its layout says otherwise.
  Matrix out;         ///< [M, N], of the weight's type or the input's.
  Epilogue epilogue = Epilogue::none;
  Weight gate{};  ///< Like `weight`, for Epilogue::swiglu. Then neither is in_out.
  /// Null, or N adjacent elements of `bias_dtype`, aligned like a matrix.
  const void* bias = nullptr;
  /// Of the type and shape of `out`, or with null data. It may be `out`, which overlaps no other.
  ConstMatrix residual{};
  DType bias_dtype = weight.matrix.dtype;  ///< Only the CPU takes another.

  [[nodiscard]] GemmShape shape() const {
    return {out.rows, out.columns, input.columns, weight.matrix.dtype, epilogue};
  }
};

/// The type in which a device reads the input that goes with weights of type `dtype`.
constexpr DType gemm_input_dtype(Device device, DType dtype) {
  return device.is_cpu() ? DType::float32 : dtype;
}

/// It never shrinks as M grows, and is the same for every epilogue without a gate.
std::int64_t gemm_scratch_size(std::string_view operation, Device device, const GemmShape& shape);

/// Any size may be zero. `scratch` is aligned like a Buffer. Returns true only if PDL cannot start
/// the next kernel until all before this GEMM have ended. Every weight is then final for the next.
bool run_gemm(const Gemm& gemm, std::byte* scratch, StreamView stream);

}  // namespace griffin::nn
