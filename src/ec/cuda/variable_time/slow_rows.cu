// The rows that a fast kernel left: invalid ones, and those where an addition met an equal or
// opposite point. A thread redoes a row by complete Jacobian formulas, with an inversion of its
// own. Random rows never come here, and a block with no such row returns at once.
#include "core/cuda/launch.h"
#include "ec/cuda/variable_time/kernels.h"
#include "ec/cuda/variable_time/tiles.cuh"

namespace griffin::ec::cuda::variable_time {
namespace {

constexpr int kThreads = 256;

__device__ void settle(const Pass& pass, std::int64_t row) {
  const Multiplication& job = pass.job;
  Affine<Field> point{};
  if (job.form != Form::fixed_base) {
    point = to_point<Field>(*pass.point_of(row));
    if (is_zero(point.y)) return job.reject(row, Status::invalid_point);
  }
  const bool tweak = job.form == Form::fixed_base_add;
  const Uint256 k = load_big_endian(job.scalars[row]);
  if (!(tweak ? is_valid_tweak(k) : is_valid_key(k))) {
    return job.reject(row, Status::invalid_scalar);
  }

  const Jacobian<Field> start{point.x, point.y, select(tweak, one<Field>(), Field{})};
  const Jacobian<Field> result = job.form == Form::variable_base
                                     ? multiply_any_variable_time(point, k)
                                     : add_multiple_variable_time(start, k, pass.table);
  if (is_zero(result.z)) return job.reject(row, Status::infinity);
  encode_point(to_affine_variable_time(result), job.out_format, job.out_row(row));
  job.status[row] = Status::ok;
}

__global__ void __launch_bounds__(kThreads)
    variable_time_slow_rows_kernel(const __grid_constant__ Pass pass) {
  if (!pass.has_slow_rows[blockIdx.x]) return;
  const core::Range share = rows_of_block(pass.job.rows);
  for (std::int64_t row = share.begin + threadIdx.x; row < share.end; row += kThreads) {
    if (pass.job.status[row] == kUnfinished) settle(pass, row);
  }
}

}  // namespace

void launch_slow_rows(const Pass& pass, const Context& context) {
  core::cuda::launch({.operation = context.operation,
                      .kernel = "slow rows",
                      .grid = static_cast<unsigned>(pass.shape.blocks),
                      .block = kThreads,
                      .stream = context.stream},
                     variable_time_slow_rows_kernel, pass);
}

}  // namespace griffin::ec::cuda::variable_time
