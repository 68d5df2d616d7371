/// What quantised weights ask of each back end. Arguments have been checked, no size is zero, and
/// all the memory is on the back end's device.
#pragma once

#include <optional>
#include <string_view>

#include "griffin/buffer.h"
#include "griffin/stream.h"
#include "nn/dense/fusions.h"
#include "nn/dense/gemm.h"
#include "nn/dense/quantized/planes.h"
#include "nn/elementwise/indices.h"

namespace griffin::nn::quantized {

/// Row i of `out` becomes the values of the weight's row `ids[i]`, or of row i if there are no ids,
/// rounded once from Planes::value. On a GPU an id out of range does what it does in `embedding`.
struct Expansion {
  std::string_view operation;
  Device device;
  ConstMatrix weight;  ///< What `pack` returned, with N and K. Its type and pitch mean nothing.
  Quantization format;
  std::optional<Indices> ids;
  Matrix out;  ///< Of any floating-point type.
};

/// The data of the Gemm's weight are what `pack` returned, and so are its gate's, which has the
/// same format. Both are final. Their type is the input's: float32 on the CPU.
struct Product {
  Gemm gemm;
  Quantization format;
  Workspace spare;    ///< What is free of the caller's, which may be little or nothing.
  Fusions fusions{};  ///< Only where `cuda::takes_fusions`.

  /// For a core::Scratch, which borrows if this is empty.
  [[nodiscard]] Workspace workspace_for(std::int64_t bytes) const {
    return bytes <= spare.size ? spare : Workspace{};
  }
};

}  // namespace griffin::nn::quantized

namespace griffin::nn::cpu {

/// Calls `quantize_group` for every group.
void quantize(const ConstMatrix& weight, const quantized::Planes& out);

/// The back end's own layout, which depends only on the format, the sizes and the device.
Buffer pack(const quantized::Planes& planes);

void expand(const quantized::Expansion& expansion);

/// Returns false, having done nothing, if no kernel serves it. The weights are then expanded to the
/// input's type, for an ordinary GEMM.
bool multiply(const quantized::Product& product);

}  // namespace griffin::nn::cpu

/// As on the CPU, queued on `stream`. The caller waits before it frees the planes.
namespace griffin::nn::cuda {

void quantize(const ConstMatrix& weight, const quantized::Planes& out, Device device,
              StreamView stream);
Buffer pack(const quantized::Planes& planes, Device device, StreamView stream);
void expand(const quantized::Expansion& expansion, StreamView stream);
bool multiply(const quantized::Product& product, StreamView stream);

/// Whether `multiply` serves such a product with these Fusions.
bool takes_fusions(const GemmShape& shape, const Quantization& format, const Fusions& fusions);

}  // namespace griffin::nn::cuda
