// Compiles the quantised weights' vector code for each instruction set, and picks one.
#include "nn/dense/cpu/quantized/kernels.h"

#include "core/simd_targets.h"
#include "nn/common/cpu/extensions.h"
#include "nn/dense/quantized/quantizer.h"

// Highway compiles the rest of this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/dense/cpu/quantized/kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "nn/dense/cpu/quantized/multiply-inl.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::cpu::packed::HWY_NAMESPACE {
namespace {

void quantize_row(const float* weights, std::int64_t row, const quantized::Planes& out) {
  for (std::int64_t group = 0; group < out.groups; ++group)
    quantized::quantize_group(weights, row, group, out);
}

template <class Dot>
const Kernels* kernels_with(std::string_view target) {
  static const Kernels table{target, quantize_row,        round_input,
                             unpack, multiply_strip<Dot>, multiply_token<Dot>};
  return &table;
}

const Kernels* target_kernels() {
#if HWY_TARGET == HWY_AVX3
  if (path_of(Extension::avx512_vnni) == Path::native) return kernels_with<Vnni>("AVX3 VNNI");
#elif HWY_TARGET == HWY_AVX2
  if (path_of(Extension::avx_vnni) == Path::native) return kernels_with<Vnni>("AVX2 VNNI");
#endif
  return kernels_with<MultiplyAdd>(hwy::TargetName(HWY_TARGET));
}

}  // namespace
}  // namespace griffin::nn::cpu::packed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace griffin::nn::cpu::packed {

HWY_EXPORT(target_kernels);

const Kernels& kernels() { return *HWY_DYNAMIC_DISPATCH(target_kernels)(); }

}  // namespace griffin::nn::cpu::packed
#endif
