#include "core/cpu.h"
#include "nn/dense/cpu/backend.h"
#include "nn/dense/cpu/blocking.h"

namespace griffin::nn::cpu {
namespace {

constexpr std::int64_t kLeastPackedPerThread = 1 << 16;

template <class Bits>
void pack_rows(const ConstMatrix& weight, core::Range rows, Bits* packed) {
  const auto* source = static_cast<const Bits*>(weight.data);
  for (std::int64_t top = rows.begin; top < rows.end; top += kPanelColumns) {
    Bits* next = packed + top * weight.columns;
    for (std::int64_t step = 0; step < weight.columns; ++step) {
      for (std::int64_t row = top; row < top + kPanelColumns; ++row) {
        *next++ = row < weight.rows ? source[row * weight.pitch + step] : Bits{};
      }
    }
  }
}

}  // namespace

Buffer pack_panels(const ConstMatrix& weight) {
  const std::int64_t rows = core::round_up(weight.rows, kBlockColumns);
  const std::int64_t elements = rows * weight.columns;
  Buffer packed(elements * element_size(weight.dtype));
  const int threads = core::workers_for(elements, kLeastPackedPerThread, core::cpu_threads());
  core::run_workers(threads, [&](int thread) {
    const core::Range share = core::share_of(rows, threads, thread, kPanelColumns);
    if (weight.dtype == DType::float32) {
      pack_rows(weight, share, static_cast<float*>(packed.data()));
    } else {
      pack_rows(weight, share, static_cast<std::uint16_t*>(packed.data()));
    }
  });
  return packed;
}

}  // namespace griffin::nn::cpu
