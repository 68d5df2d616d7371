#include "core/cpu.h"
#include "nn/common/cpu/interrupts.h"
#include "nn/common/cpu/pair_layout.h"
#include "nn/common/cpu/shares.h"
#include "nn/common/element_bits.h"
#include "nn/dense/cpu/backend.h"
#include "nn/dense/cpu/blocking.h"
#include "nn/elementwise/indices.h"

namespace griffin::nn::cpu {
namespace {

constexpr std::int64_t kLeastPackedPerThread = 1 << 16;

/// `rows` are whole blocks.
template <DType kType>
void pack_rows(const ConstMatrix& weight, core::Range rows, void* packed) {
  using Bits = ElementBits<kType>;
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

template <>
void pack_rows<DType::bfloat16>(const ConstMatrix& weight, core::Range rows, void* packed) {
  for (std::int64_t top = rows.begin; top < rows.end; top += kBlockColumns) {
    pair_layout().rows_to_right(
        weight.part({top, std::min(top + kBlockColumns, weight.rows)}, {0, weight.columns}),
        static_cast<core::BFloat16*>(packed) + top * packed_k(weight.dtype, weight.columns));
  }
}

template <DType kType>
void unpack_row(const ConstMatrix& packed, std::int64_t row, void* out) {
  using Bits = ElementBits<kType>;
  constexpr std::int64_t kAdjacent = kType == DType::bfloat16 ? 2 : 1;
  const std::int64_t column = row % kPanelColumns;
  const Bits* first = static_cast<const Bits*>(packed.data) +
                      (row - column) * packed_k(kType, packed.columns) + column * kAdjacent;
  for (std::int64_t k = 0; k < packed.columns; ++k) {
    static_cast<Bits*>(out)[k] = first[(k - k % kAdjacent) * kPanelColumns + k % kAdjacent];
  }
}

int packing_threads(std::int64_t elements) {
  return core::workers_for(elements, kLeastPackedPerThread, core::cpu_threads());
}

}  // namespace

Buffer pack_panels(const ConstMatrix& weight) {
  const auto pack = core::dispatch("PackedWeight", core::kFloatTypes, weight.dtype,
                                   []<DType kType>(core::Tag<kType>) { return &pack_rows<kType>; });
  const std::int64_t rows = core::round_up(weight.rows, kBlockColumns);
  const std::int64_t elements = rows * packed_k(weight.dtype, weight.columns);
  Buffer packed(elements * element_size(weight.dtype));
  const int threads = packing_threads(elements);
  core::run_workers(threads, [&](int thread) {
    const core::Range share = core::share_of(rows, threads, thread, kBlockColumns);
    for (const core::Range slice : Slices(share, weight.columns, kBlockColumns)) {
      pack(weight, slice, packed.data());
    }
  });
  return packed;
}

void unpack_rows(const ConstMatrix& packed, const ConstTensorView& ids, const Matrix& out) {
  const auto unpack =
      core::dispatch("embedding", core::kFloatTypes, packed.dtype,
                     []<DType kType>(core::Tag<kType>) { return &unpack_row<kType>; });
  const Indices rows(ids);
  run_shares({"embedding", "unpack_rows", "scalar"},
             packing_threads(out.rows * out.columns * kPanelColumns), {out.rows, out.columns},
             [&](core::Range slice, int /*worker*/) {
               for (std::int64_t i = slice.begin; i < slice.end; ++i) {
                 unpack(packed, rows[i], out.at(i, 0));
               }
             });
}

}  // namespace griffin::nn::cpu
