#include "core/fail.h"
#include "nn/dense/quantized/backends.h"

namespace griffin::nn::cuda {
namespace {

[[noreturn]] void refuse_quantized() {
  core::fail("PackedWeight", "quantised weights do not run on a GPU");
}

}  // namespace

void quantize(const ConstMatrix&, const quantized::Planes&, Device, StreamView) {
  refuse_quantized();
}
Buffer pack(const quantized::Planes&, Device, StreamView) { refuse_quantized(); }
void expand(const quantized::Expansion&, StreamView) { refuse_quantized(); }
bool multiply(const quantized::Product&, StreamView) { return false; }

}  // namespace griffin::nn::cuda
