#include "nn/common/copy_strided.h"
#include "core/cpu.h"
#include "core/partition.h"
#include "nn/common/cpu/interrupts.h"
#include "nn/common/element_bits.h"

namespace griffin::nn::cpu {
namespace {

constexpr std::int64_t kLeastCopiedPerThread = 1 << 16;

std::int64_t row_offset(const ConstTensorView& view, std::int64_t row) {
  std::int64_t offset = 0;
  for (int axis = view.shape.rank() - 2; axis >= 0; --axis) {
    offset += row % view.shape[axis] * view.strides[axis];
    row /= view.shape[axis];
  }
  return offset;
}

/// `elements` counts through the rows.
template <class From, class To>
void copy_range(const ConstTensorView& source, const TensorView& destination,
                core::Range elements) {
  const std::int64_t columns = source.shape[-1];
  const std::int64_t from_step = source.strides[-1];
  const std::int64_t to_step = destination.strides[-1];
  for (std::int64_t row = elements.begin / columns; row * columns < elements.end; ++row) {
    const From* from = static_cast<const From*>(source.data) + row_offset(source, row);
    To* to = static_cast<To*>(destination.data) + row_offset(destination, row);
    const std::int64_t end = std::min(columns, elements.end - row * columns);
    for (std::int64_t i = std::max<std::int64_t>(0, elements.begin - row * columns); i < end; ++i) {
      if constexpr (std::is_same_v<From, To>) {
        to[i * to_step] = from[i * from_step];
      } else {
        to[i * to_step] = core::widen(from[i * from_step]);
      }
    }
  }
}

}  // namespace

void copy_strided(std::string_view operation, const ConstTensorView& source,
                  const TensorView& destination) {
  const auto copy = core::dispatch(
      operation, core::kFloatTypes, source.dtype, [&]<DType kType>(core::Tag<kType>) {
        return destination.dtype == kType ? &copy_range<ElementBits<kType>, ElementBits<kType>>
                                          : &copy_range<core::HostElement<kType>, float>;
      });
  const std::int64_t count = source.numel();
  const int threads = core::workers_for(count, kLeastCopiedPerThread, core::cpu_threads());
  core::run_workers(threads, [&](int thread) {
    for (const core::Range slice : Slices(core::share_of(count, threads, thread))) {
      copy(source, destination, slice);
    }
  });
}

}  // namespace griffin::nn::cpu
