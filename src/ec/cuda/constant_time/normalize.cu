// From Jacobian products to results, in constant time. A thread takes several rows, and inverts
// their z together by Montgomery's trick, with one fixed-step safegcd (Bernstein and Yang, 2019).
#include "ec/cuda/constant_time/rows.cuh"
#include "ec/math/encoding.h"

namespace griffin::ec::cuda::constant_time {
namespace {

/// Twice as many would spill registers in P + k·G.
constexpr int kNormalizeThreads = 256;

/// The row's status, and its z.
template <bool kAddPoints>
__device__ __forceinline__ Status settle(const Pass& pass, int row, Field& z) {
  const ScratchColumn<Field> elements = elements_of(pass, row);
  bool valid_point = true;
  if constexpr (kAddPoints) {
    const TableEntry given = load_entry(pass.point_of(row));
    const Jacobian<Field> sum = add_any(get_product(elements), to_point<Field>(given));
    put_product(elements, sum);
    valid_point = !is_zero(given.y);
    z = sum.z;
  } else {
    if (pass.job.form == Form::variable_base) {
      valid_point = !is_zero(load_entry(pass.point_of(row)).y);
    }
    z = elements.get(kZ);
  }
  const Uint256 k = load_big_endian(pass.job.scalars[row]);
  return status_of(valid_point, kAddPoints ? is_valid_tweak(k) : is_valid_key(k), is_zero(z));
}

template <bool kAddPoints>
__global__ void __launch_bounds__(kNormalizeThreads, 1)
    constant_time_normalize_kernel(const __grid_constant__ Pass pass) {
  const Multiplication& job = pass.job;
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= job.rows) return;

  Field product = one<Field>();
  for (; row < job.rows; row += rows_per_turn()) {
    Field z;
    const Status status = job.status[row] = settle<kAddPoints>(pass, row, z);
    if (status != Status::ok) continue;
    elements_of(pass, row).put(kPrefix, product);
    product = product * z;
  }

  Field inverse = invert(product);
  while ((row -= rows_per_turn()) >= 0) {
    if (job.status[row] != Status::ok) {
      job.reject(row, job.status[row]);
      continue;
    }
    const ScratchColumn<Field> elements = elements_of(pass, row);
    const Jacobian<Field> point = get_product(elements);
    encode_point(to_affine(point, inverse * elements.get(kPrefix)), job.out_format,
                 job.out_row(row));
    inverse = inverse * point.z;
  }
}

}  // namespace

void launch_normalize(const Pass& pass, const Context& context) {
  core::cuda::launch(launch_for(pass, "normalize, constant time", kNormalizeThreads, context),
                     pass.job.form == Form::fixed_base_add ? constant_time_normalize_kernel<true>
                                                           : constant_time_normalize_kernel<false>,
                     pass);
}

}  // namespace griffin::ec::cuda::constant_time
