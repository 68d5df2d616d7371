#include "core/fail.h"
#include "griffin/nn/quantized_size.h"
#include "nn/dense/cpu/quantized/layout.h"
#include "nn/dense/cuda/quantized/layout.h"
#include "nn/dense/quantized/weight.h"

namespace griffin::nn {

std::int64_t quantized_size(const Quantization& format, std::int64_t out, std::int64_t in,
                            Device device) {
  constexpr std::string_view kOperation = "quantized_size";
  quantized::check_format(format);
  if (std::min(out, in) < 0 || std::max(out, in) > 1 << 30) {
    core::fail(kOperation, "the weight is [{}, {}], but each must be from 0 to 2^30", out, in);
  }
  if (out == 0 || in == 0) return 0;
  Quantization packed = format;
  if (quantized::is_k_quant(format.scheme)) packed.group = format.scheme == Scheme::q6_k ? 16 : 32;
  return device.is_cpu() ? cpu::packed::Layout(packed, out, in).bytes()
                         : tiled::Layout(packed, out, in).bytes();
}

}  // namespace griffin::nn
