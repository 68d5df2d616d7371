// Validates and decompresses a pass's points (SEC 1, 2.3.4), a thread each. A kernel of its own
// keeps the square root, an exponentiation, out of the multiplications' registers and instruction
// cache.
#include "core/cuda/launch.h"
#include "ec/cuda/columns.cuh"
#include "ec/cuda/decode.h"
#include "ec/math/encoding.h"

namespace griffin::ec::cuda {
namespace {

constexpr int kThreads = 128;

__global__ void __launch_bounds__(kThreads)
    decode_kernel(InputColumn encoded, Format format, int count, TableEntry* points) {
  const int row = blockIdx.x * kThreads + threadIdx.x;
  if (row >= count) return;
  Affine<VariableTimeField32> point;
  if (!decode_point(encoded[row], format, point)) point = {};
  store_entry(points + row, to_entry(point));
}

}  // namespace

void launch_decode(const Multiplication& job, TableEntry* points, const Context& context) {
  const int count = job.points.is_shared() ? 1 : static_cast<int>(job.rows);
  core::cuda::launch({.operation = context.operation,
                      .kernel = "decode points",
                      .grid = static_cast<unsigned>(core::ceil_div(count, kThreads)),
                      .block = kThreads,
                      .stream = context.stream},
                     decode_kernel, job.points, job.point_format, count, points);
}

}  // namespace griffin::ec::cuda
