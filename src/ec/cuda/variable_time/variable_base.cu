// k·P in variable time: the GLV endomorphism (Gallant, Lambert and Vanstone, 2001) halves the
// doublings. With a scalar a row, the halves are read in regular signed windows, so that a warp's
// lanes do not diverge. A shared scalar is recoded once a block, by thread 0, as a wNAF. A thread
// computes a row in registers, by Jacobian doublings and mixed additions, and keeps the point's odd
// multiples in scratch. tiles.cuh turns the products into affine points.
#include "core/cuda/launch.h"
#include "ec/cuda/variable_time/kernels.h"
#include "ec/cuda/variable_time/tiles.cuh"

namespace griffin::ec::cuda::variable_time {
namespace {

/// Lanes read different indices, so here a thread's elements lie together: every read is then a
/// whole 32-byte sector.
class ScratchMultiples {
 public:
  __device__ ScratchMultiples(const Pass& pass, SignedWindows windows)
      : start_(reinterpret_cast<uint4*>(pass.thread_elements) +
               2 * (blockIdx.x * blockDim.x + threadIdx.x) * elements_for_multiples(windows)) {}

  __device__ void put(int index, Coordinate which, const Field& value) {
    store_halves(place_of(index, which), value.words);
  }

  [[nodiscard]] __device__ Field get(int index, Coordinate which) const {
    return {load_halves(place_of(index, which))};
  }

 private:
  [[nodiscard]] __device__ uint4* place_of(int index, Coordinate which) const {
    return start_ + 2 * (index * kCoordinates + static_cast<int>(which));
  }

  uint4* start_;
};

/// Whether every warp of the block has rows in the iteration that computes `row`. Only then may
/// they wait for each other.
__device__ bool is_in_full_iteration(const Pass& pass, int row) {
  const core::Range share = rows_of_block(pass.job.rows);
  const int first = row - static_cast<int>(row - share.begin) % pass.shape.threads;
  return share.end - first >= pass.shape.threads;
}

/// `Recode` turns a row's scalar into its steps.
template <class Recode>
class VariableBase {
 public:
  static constexpr int kSlotElements = kVariableBaseSlotElements;

  __device__ VariableBase(const Pass& pass, SignedWindows windows, Recode recode)
      : pass_(pass), multiples_(pass, windows), recode_(recode) {}

  template <class Prefix>
  __device__ __forceinline__ Field begin(int row, Prefix prefix, const Slot& slot) {
    const Uint256 scalar = load_big_endian(pass_.job.scalars[row]);
    const TableEntry point = load_entry(pass_.point_of(row));
    const bool valid = is_valid_key(scalar) && !is_zero(point.y);
    // The loop is larger than the instruction cache. Warps that are kept in step share each miss.
    const auto keep_in_step = [full = is_in_full_iteration(pass_, row)] {
      if (full) __syncthreads();
    };
    const Jacobian<Field> product = multiply_distinct_variable_time(
        to_point<Field>(point), recode_(scalar), multiples_, keep_in_step);
    slot.put(kPrefix, prefix());
    slot.put(kX, product.x);
    slot.put(kY, product.y);
    return select(valid, product.z, Field{});
  }

  __device__ __forceinline__ static Affine<Field> finish(const Field& inverse, const Slot& slot) {
    return to_affine(Jacobian<Field>{slot.get(kX), slot.get(kY), {}}, inverse * slot.get(kPrefix));
  }

 private:
  static constexpr int kPrefix = 0;
  static constexpr int kX = 1;
  static constexpr int kY = 2;

  const Pass& pass_;
  ScratchMultiples multiples_;
  Recode recode_;
};

__global__ void __launch_bounds__(kBlockThreads, 1)
    variable_time_scalar_per_row_kernel(const __grid_constant__ Pass pass, SignedWindows windows) {
  using Digits = SharedColumn<RegularRecoding<Word*>::kContainerWords>;
  __shared__ Digits::Storage storage;
  Digits digits(storage);
  VariableBase method(pass, windows, [&](const Uint256& scalar) {
    return RegularRecoding<Digits>(scalar, windows, digits);
  });
  run_tiles(pass, method, pass.shape.threads);
}

__global__ void __launch_bounds__(kBlockThreads, 1)
    variable_time_shared_scalar_kernel(const __grid_constant__ Pass pass, SignedWindows windows) {
  constexpr int kLength = WnafRecoding<Word*>::kContainerWords;
  using Recoding = WnafRecoding<Word[kLength]>;
  __shared__ Word steps[kLength];
  if (threadIdx.x == 0) {
    // An invalid scalar's results are dropped, but its steps must still be well formed.
    const Uint256 scalar = load_big_endian(pass.job.scalars.data);
    Recoding::write_variable_time(select(is_valid_key(scalar), scalar, {1}), windows.window, steps);
  }
  __syncthreads();
  VariableBase method(pass, windows,
                      [&](const Uint256&) { return Recoding(windows.window, steps); });
  run_tiles(pass, method, pass.shape.threads);
  for (unsigned i = threadIdx.x; i < kLength; i += blockDim.x) {
    static_cast<volatile Word&>(steps[i]) = 0;
  }
}

}  // namespace

void launch_variable_base(const Pass& pass, SignedWindows windows, const Context& context) {
  const bool shared = pass.job.scalars.is_shared();
  core::cuda::launch(
      {.operation = context.operation,
       .kernel = shared ? "variable base, wNAF" : "variable base, regular windows",
       .grid = static_cast<unsigned>(pass.shape.blocks),
       .block = static_cast<unsigned>(pass.shape.threads),
       .stream = context.stream},
      shared ? variable_time_shared_scalar_kernel : variable_time_scalar_per_row_kernel, pass,
      windows);
}

}  // namespace griffin::ec::cuda::variable_time
