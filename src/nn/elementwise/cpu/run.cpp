// Each thread takes one contiguous range of elements, or of tokens for RoPE. float32 and bfloat16
// are converted in registers; other types pass through a FloatWindow, a tile at a time.
#include <hwy/cache_control.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <vector>

#include "nn/common/cpu/float_window.h"
#include "nn/common/cpu/shares.h"
#include "nn/common/cpu/streaming.h"
#include "nn/elementwise/cpu/kernels.h"
#include "nn/elementwise/plan.h"

namespace griffin::nn::elementwise {
namespace {

int workers_for(std::int64_t elements) { return cpu_workers(elements, core::cpu_threads()); }

std::int64_t element_count(const HeadsShape& shape) {
  return shape.batch * shape.heads * shape.length * shape.head_dim;
}

/// Strides are in bytes.
void copy_elements(const std::byte* from, std::int64_t from_stride, std::byte* to,
                   std::int64_t to_stride, std::int64_t count, std::int64_t bytes) {
  if (from_stride == bytes && to_stride == bytes) {
    std::memcpy(to, from, count * bytes);
    return;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * to_stride, from + i * from_stride, bytes);
  }
}

/// Calls `visit(row, column, count)` for each tile of `elements`, which counts through the rows.
template <class Visit>
void for_each_tile(core::Range elements, std::int64_t columns, const Visit& visit) {
  for (std::int64_t at = elements.begin; at < elements.end;) {
    const std::int64_t column = at % columns;
    const std::int64_t count = std::min({kTile, columns - column, elements.end - at});
    visit(at / columns, column, count);
    at += count;
  }
}

/// Calls `kernel(x, y, count, out)` on tiles where they lie.
template <class Element, class Kernel>
void map_directly(const Map& job, core::Range elements, const Kernel& kernel) {
  for_each_tile(elements, job.out.columns, [&](auto row, auto column, auto count) {
    kernel(static_cast<const Element*>(job.x.at(row, column)),
           static_cast<const Element*>(job.y.at(row, column)), count,
           static_cast<Element*>(job.out.at(row, column)));
  });
}

void map_share(const CpuKernels& kernels, const Map& job, core::Range elements) {
  const DType dtype = job.out.dtype;
  const std::int64_t columns = job.out.columns;
  if (dtype == DType::bfloat16) {
    return map_directly<core::BFloat16>(job, elements,
                                        std::bind_front(kernels.map_bfloat16, job.function));
  }
  if (dtype == DType::float16 && job.function == Function::add) {
    return map_directly<core::Float16>(job, elements, kernels.add_float16);
  }
  const bool binary = is_binary(job.function);
  const bool past_caches = cpu::is_worth_streaming(job.out, job.x.data, job.y.data);
  cpu::FloatWindow window(dtype, std::min(kTile, columns));
  cpu::FloatWindow y_window(dtype, binary ? std::min(kTile, columns) : 0);
  for_each_tile(elements, columns, [&](auto row, auto column, auto count) {
    const float* x = window.read(job.x.at(row, column), count);
    const float* y = binary ? y_window.read(job.y.at(row, column), count) : x;
    window.write(job.out.at(row, column), count,
                 [&](float* out) { kernels.map(job.function, x, y, count, out, past_caches); });
  });
  if (past_caches) hwy::FlushStream();
}

/// All the heads of a token share its sines and cosines.
void rope_share(const CpuKernels& kernels, const Rope& job, core::Range tokens) {
  const std::int64_t pairs = job.pairs;
  const std::int64_t turned = 2 * pairs;
  const std::int64_t copied_bytes =
      job.x.data == job.out.data ? 0 : (job.shape.head_dim - turned) * element_size(job.dtype);
  const auto rotate = job.interleaved ? kernels.rotate_interleaved : kernels.rotate;
  cpu::FloatWindow window(job.dtype, turned);
  std::vector<float> sines(pairs);
  std::vector<float> cosines(pairs);
  for (std::int64_t index = tokens.begin; index < tokens.end; ++index) {
    const auto position = static_cast<float>(job.positions[index]);
    for (std::int64_t i = 0; i < pairs; ++i) {
      const float angle = position * job.frequencies[i];
      sines[i] = job.scale * std::sin(angle);
      cosines[i] = job.scale * std::cos(angle);
    }
    const std::int64_t sequence = index / job.shape.length;
    const std::int64_t token = index % job.shape.length;
    for (std::int64_t head = 0; head < job.shape.heads; ++head) {
      const float* x = window.read(job.x.at(sequence, head, token), turned);
      window.write(job.out.at(sequence, head, token), turned,
                   [&](float* out) { rotate(x, sines.data(), cosines.data(), pairs, out); });
    }
    for (std::int64_t head = 0; copied_bytes > 0 && head < job.shape.heads; ++head) {
      std::memcpy(job.out.at(sequence, head, token, turned),
                  job.x.at(sequence, head, token, turned), copied_bytes);
    }
  }
}

/// `rows` counts through sequences, heads and tokens.
void append_share(const Append& job, core::Range rows) {
  const auto [batch, heads, length, head_dim] = job.shape;
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    const std::int64_t sequence = row / length / heads;
    const std::int64_t head = row / length % heads;
    const std::int64_t token = row % length;
    const std::int64_t slot = job.positions[sequence] + token;
    if (slot < 0 || slot >= job.capacity) continue;
    for (const int i : {0, 1}) {
      copy_elements(job.sources[i].at(sequence, head, token), job.sources[i].element_stride,
                    job.caches[i].at(0, head, 0) + job.offset_of(i, sequence, slot),
                    job.caches[i].element_stride, head_dim, element_size(job.dtype));
    }
  }
}

void lookup_share(const Lookup& job, core::Range rows) {
  const std::int64_t bytes = element_size(job.out.dtype);
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    copy_elements(job.table + job.ids[row] * job.row_stride, job.element_stride,
                  static_cast<std::byte*>(job.out.at(row, 0)), bytes, job.out.columns, bytes);
  }
}

}  // namespace

void run_on_cpu(std::string_view operation, const Map& job) {
  const CpuKernels& kernels = cpu_kernels();
  const Map flat = flattened(job);
  const std::int64_t count = job.out.rows * job.out.columns;
  cpu::run_shares({operation, name_of(job.function), kernels.target}, workers_for(count),
                  {.count = count, .granule = kGranule},
                  [&](core::Range share, int /*worker*/) { map_share(kernels, flat, share); });
}

void run_on_cpu(std::string_view operation, const Rope& job) {
  const CpuKernels& kernels = cpu_kernels();
  cpu::run_shares({operation, "rope", kernels.target}, workers_for(element_count(job.shape)),
                  {job.shape.batch * job.shape.length, job.shape.heads * job.shape.head_dim},
                  [&](core::Range share, int /*worker*/) { rope_share(kernels, job, share); });
}

void run_on_cpu(std::string_view operation, const Append& job) {
  const std::int64_t count = element_count(job.shape);
  cpu::run_shares({operation, "append", "memcpy"}, workers_for(count),
                  {count / job.shape.head_dim, job.shape.head_dim},
                  [&](core::Range share, int /*worker*/) { append_share(job, share); });
}

void run_on_cpu(std::string_view operation, const Lookup& job) {
  cpu::run_shares({operation, "lookup", "memcpy"}, workers_for(job.out.rows * job.out.columns),
                  {job.out.rows, job.out.columns},
                  [&](core::Range share, int /*worker*/) { lookup_share(job, share); });
}

}  // namespace griffin::nn::elementwise
