#include "nn/elementwise/plan.h"

#include <algorithm>
#include <span>

#include "core/partition.h"

namespace griffin::nn::elementwise {
namespace {

/// About ten microseconds of work, which repays waking a thread.
constexpr std::int64_t kLeastElementsPerThread = 1 << 14;

constexpr std::int64_t kMostGridRows = 65535;

/// Below this, a GPU is short of threads and not of arithmetic.
constexpr std::int64_t kLeastElementsToShareAngles = 1 << 21;
constexpr int kHeadsSharingAngles = 4;

bool all_aligned(const void* data, std::initializer_list<std::int64_t> byte_counts) {
  const auto aligned = [](std::int64_t bytes) { return bytes % kVectorBytes == 0; };
  return aligned(reinterpret_cast<std::intptr_t>(data)) &&
         std::ranges::all_of(byte_counts, aligned);
}

template <class Void>
bool has_aligned_rows(const BasicMatrix<Void>& matrix) {
  return all_aligned(matrix.data,
                     {matrix.rows > 1 ? matrix.pitch * element_size(matrix.dtype) : 0});
}

/// Whether each run of `count` elements is whole packs.
template <class Byte>
bool has_packs(const BasicHeads<Byte>& heads, DType dtype, std::int64_t count) {
  return heads.element_stride == element_size(dtype) &&
         all_aligned(heads.data, {heads.batch_stride, heads.head_stride, heads.token_stride,
                                  count * element_size(dtype)});
}

}  // namespace

int cpu_workers(std::int64_t elements, int available) {
  return core::workers_for(elements, kLeastElementsPerThread, available);
}

Map flattened(const Map& job) {
  const std::int64_t columns = job.out.columns;
  if (job.x.pitch != columns || job.y.pitch != columns || job.out.pitch != columns) return job;
  const std::int64_t count = job.out.rows * columns;
  const DType dtype = job.out.dtype;
  return {job.function,
          {job.x.data, dtype, 1, count},
          {job.y.data, dtype, 1, count},
          {job.out.data, dtype, 1, count}};
}

MapPlan plan_map(const Map& job) {
  const std::int64_t bytes = element_size(job.out.dtype);
  const std::int64_t pack = kVectorBytes / bytes;
  const std::int64_t threads = core::ceil_div(job.out.columns, pack * packs_per_thread(bytes));
  const int row_threads = static_cast<int>(std::min<std::int64_t>(threads, kBlockThreads));
  const int block_rows =
      static_cast<int>(std::min<std::int64_t>(kBlockThreads / row_threads, job.out.rows));
  const bool aligned =
      has_aligned_rows(job.x) && has_aligned_rows(job.y) && has_aligned_rows(job.out);
  return {.row_threads = row_threads,
          .block_rows = block_rows,
          .pieces = core::ceil_div(threads, row_threads),
          .grid_rows = std::min(core::ceil_div(job.out.rows, block_rows), kMostGridRows),
          .packed_columns = aligned ? job.out.columns / pack * pack : 0};
}

int heads_per_thread(const HeadsShape& shape) {
  const std::int64_t elements = shape.batch * shape.heads * shape.length * shape.head_dim;
  return elements < kLeastElementsToShareAngles ? 1 : kHeadsSharingAngles;
}

bool moves_in_packs(const BroadcastAdd& job) {
  const std::int64_t bytes = element_size(job.dtype);
  const std::span axes(job.loops.axes, job.loops.rank);
  const auto packed = [&](const void* data, std::int64_t Offsets::*operand) {
    const auto keeps_alignment = [&](const Axis& axis) {
      return all_aligned(data, {axis.strides.*operand * bytes});
    };
    const std::int64_t step = axes[0].strides.*operand;
    // An input that repeats along a row is read as one element, so it needs no alignment.
    return step == 0 || (step == 1 && all_aligned(data, {}) &&
                         std::ranges::all_of(axes.subspan(1), keeps_alignment));
  };
  return axes[0].extent * bytes % kVectorBytes == 0 && packed(job.x, &Offsets::x) &&
         packed(job.y, &Offsets::y) && packed(job.out, &Offsets::out);
}

bool moves_in_packs(const Rope& job) {
  const std::int64_t half = job.shape.head_dim / 2;
  return job.pairs * element_size(job.dtype) % kVectorBytes == 0 &&
         has_packs(job.x, job.dtype, half) && has_packs(job.out, job.dtype, half);
}

bool moves_in_packs(const Append& job) {
  const auto packed = [&](const auto& heads) {
    return has_packs(heads, job.dtype, job.shape.head_dim);
  };
  return std::ranges::all_of(job.sources, packed) && std::ranges::all_of(job.caches, packed);
}

bool moves_in_packs(const Lookup& job) {
  const std::int64_t bytes = element_size(job.out.dtype);
  return job.element_stride == bytes && has_aligned_rows(job.out) &&
         all_aligned(job.table, {job.row_stride, job.out.columns * bytes});
}

}  // namespace griffin::nn::elementwise
