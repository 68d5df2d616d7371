#include "core/cpu.h"
#include "nn/common/cpu/interrupts.h"
#include "nn/common/element_bits.h"
#include "nn/dense/cpu/backend.h"
#include "nn/dense/cpu/blocking.h"

namespace griffin::nn::cpu {
namespace {

constexpr std::int64_t kLeastPackedPerThread = 1 << 16;

template <class Bits>
void pack_rows(const ConstMatrix& weight, core::Range rows, void* packed) {
  const auto* source = static_cast<const Bits*>(weight.data);
  for (std::int64_t top = rows.begin; top < rows.end; top += kPanelColumns) {
    Bits* next = static_cast<Bits*>(packed) + top * weight.columns;
    for (const core::Range steps : Slices({0, weight.columns}, kPanelColumns)) {
      for (std::int64_t step = steps.begin; step < steps.end; ++step) {
        for (std::int64_t row = top; row < top + kPanelColumns; ++row) {
          *next++ = row < weight.rows ? source[row * weight.pitch + step] : Bits{};
        }
      }
    }
  }
}

}  // namespace

Buffer pack_panels(const ConstMatrix& weight) {
  const auto pack =
      core::dispatch("PackedWeight", core::kFloatTypes, weight.dtype,
                     []<DType kType>(core::Tag<kType>) { return &pack_rows<ElementBits<kType>>; });
  const std::int64_t rows = core::round_up(weight.rows, kBlockColumns);
  const std::int64_t elements = rows * weight.columns;
  Buffer packed(elements * element_size(weight.dtype));
  const int threads = core::workers_for(elements, kLeastPackedPerThread, core::cpu_threads());
  core::run_workers(threads, [&](int thread) {
    const core::Range share = core::share_of(rows, threads, thread, kPanelColumns);
    for (const core::Range slice : Slices(share, weight.columns, kPanelColumns)) {
      pack(weight, slice, packed.data());
    }
  });
  return packed;
}

}  // namespace griffin::nn::cpu
