#include <cstring>
#include <vector>

#include "core/cpu.h"
#include "nn/common/cpu/convert.h"
#include "nn/common/cpu/interrupts.h"
#include "nn/dense/quantized/backends.h"
#include "nn/dense/quantized/quantizer.h"

namespace griffin::nn::cpu {

void quantize(const ConstMatrix& weight, const quantized::Planes& out) {
  const int threads = core::workers_for(weight.rows * weight.columns, 1 << 12, core::cpu_threads());
  core::run_workers(threads, [&](int thread) {
    std::vector<float> floats(weight.columns);
    const core::Range share = core::share_of(weight.rows, threads, thread);
    for (const core::Range slice : Slices(share, weight.columns)) {
      for (std::int64_t row = slice.begin; row < slice.end; ++row) {
        converter_for(weight.dtype).to_floats(weight.at(row, 0), weight.columns, floats.data());
        for (std::int64_t group = 0; group < out.groups; ++group)
          quantized::quantize_group(floats.data(), row, group, out);
      }
    }
  });
}

Buffer pack(const quantized::Planes& planes) {
  Buffer packed(planes.bytes);
  std::memcpy(packed.data(), planes.codes, planes.bytes);
  return packed;
}

void expand(const quantized::Expansion& expansion) {
  const ConstMatrix& weight = expansion.weight;
  const quantized::Planes planes(expansion.format, weight.rows, weight.columns,
                                 const_cast<void*>(weight.data));
  std::vector<float> floats(weight.columns);
  for (std::int64_t i = 0; i < expansion.out.rows; ++i) {
    const std::int64_t row = expansion.ids ? (*expansion.ids)[i] : i;
    for (std::int64_t k = 0; k < weight.columns; ++k) floats[k] = planes.value(row, k);
    converter_for(expansion.out.dtype)
        .from_floats(floats.data(), weight.columns, expansion.out.at(i, 0));
  }
}

bool multiply(const quantized::Product& /*product*/) { return false; }

}  // namespace griffin::nn::cpu
