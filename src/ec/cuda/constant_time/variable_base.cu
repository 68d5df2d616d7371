// k·P in constant time: GLV with regular signed windows, as in libsecp256k1's ecmult_const.
// A thread owns a row. It keeps the point's odd multiples in shared memory, and reads them all for
// every digit.
#include "ec/cuda/constant_time/quarters.cuh"
#include "ec/math/big_endian.h"
#include "ec/math/variable_base.h"

namespace griffin::ec::cuda::constant_time {
namespace {

constexpr int kMostThreads = 384;
constexpr int kMultiples = 1 << (kPointWindow - 1);

using Digits = SharedColumn<RegularRecoding<Word*>::kContainerWords>;

/// The `Multiples` of math/variable_base.h, with a warp's lanes side by side.
class SharedMultiples {
 public:
  static constexpr int kThreadBytes = kMultiples * sizeof(TableEntry);

  __device__ SharedMultiples(uint4* storage, Field (&spare)[kMultiples])
      : start_(storage + threadIdx.x / kWarpSize * (kMultiples * kQuarters * kWarpSize) +
               threadIdx.x % kWarpSize),
        spare_(spare) {}

  __device__ void put(int index, Coordinate which, const Field& value) {
    if (which == Coordinate::beta_x) {
      spare_[index] = value;
    } else {
      store_halves(place_of(index, which), value.words, kWarpSize);
    }
  }

  [[nodiscard]] __device__ Field get(int index, Coordinate which) const {
    if (which == Coordinate::beta_x) return spare_[index];
    return {load_halves(place_of(index, which), kWarpSize)};
  }

  [[nodiscard]] __device__ Affine<Field> scan(Word index) const {
    const auto start = static_cast<unsigned>(__cvta_generic_to_shared(start_));
    uint4 quarters[kQuarters]{};
#pragma unroll
    for (int i = 0; i < kMultiples * kQuarters; ++i) {
      const uint4 loaded = always_load_shared(start + i * kWarpSize * sizeof(uint4));
      uint4& kept = quarters[i % kQuarters];
      kept = select_quarter(i < kQuarters || i / kQuarters == index, loaded, kept);
    }
    return point_of_quarters(quarters);
  }

 private:
  [[nodiscard]] __device__ uint4* place_of(int index, Coordinate which) const {
    return start_ + (index * kQuarters + 2 * static_cast<int>(which)) * kWarpSize;
  }

  uint4* start_;
  Field (&spare_)[kMultiples];
};

__global__ void __launch_bounds__(kMostThreads, 1)
    constant_time_variable_base_kernel(const __grid_constant__ Pass pass) {
  extern __shared__ uint4 storage[];
  __shared__ Digits::Storage digit_storage;
  Digits digits(digit_storage);
  Field spare[kMultiples];
  SharedMultiples multiples(storage, spare);
  // The loop is larger than the instruction cache. Warps that are kept in step share each miss.
  const auto keep_in_step = [] { __syncthreads(); };
  for_each_product(pass, [&](int row, bool /*is_last_turn*/) {
    return multiply_any<kPointWindow>(to_point<Field>(load_entry(pass.point_of(row))),
                                      load_big_endian(pass.job.scalars[row]), multiples, digits,
                                      keep_in_step);
  });
}

}  // namespace

void launch_variable_base(const Pass& pass, const Context& context) {
  const std::int64_t room = (pass.shared_memory - std::int64_t{sizeof(Digits::Storage)}) /
                            SharedMultiples::kThreadBytes / kWarpForEachScheduler *
                            kWarpForEachScheduler;
  core::cuda::Launch launch =
      launch_for(pass, "variable base, constant time", std::min<int>(kMostThreads, room), context);
  launch.shared_bytes = launch.block.x * SharedMultiples::kThreadBytes;
  core::cuda::launch(launch, constant_time_variable_base_kernel, pass);
}

}  // namespace griffin::ec::cuda::constant_time
