#include "nn/common/copy_strided.h"
#include "core/cpu.h"
#include "core/partition.h"
#include "nn/cpu/float16.h"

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

template <class From, class To>
void copy_rows(const ConstTensorView& source, const TensorView& destination, core::Range rows) {
  const std::int64_t columns = source.shape[-1];
  const std::int64_t from_step = source.strides[-1];
  const std::int64_t to_step = destination.strides[-1];
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    const From* from = static_cast<const From*>(source.data) + row_offset(source, row);
    To* to = static_cast<To*>(destination.data) + row_offset(destination, row);
    for (std::int64_t i = 0; i < columns; ++i) {
      if constexpr (std::is_same_v<From, To>) {
        to[i * to_step] = from[i * from_step];
      } else {
        to[i * to_step] = widen(from[i * from_step]);
      }
    }
  }
}

auto row_copier(DType from, DType to) {
  if (from == DType::float32) return copy_rows<float, float>;
  if (from == to) return copy_rows<std::uint16_t, std::uint16_t>;
  return from == DType::float16 ? copy_rows<Float16, float> : copy_rows<BFloat16, float>;
}

}  // namespace

void copy_strided(const ConstTensorView& source, const TensorView& destination) {
  const auto copy = row_copier(source.dtype, destination.dtype);
  const std::int64_t rows = source.numel() / source.shape[-1];
  const int threads = core::workers_for(source.numel(), kLeastCopiedPerThread, core::cpu_threads());
  core::run_workers(threads, [&](int thread) {
    copy(source, destination, core::share_of(rows, threads, thread));
  });
}

}  // namespace griffin::nn::cpu
