// k·P in variable time: the GLV endomorphism (Gallant, Lambert and Vanstone, 2001) halves the
// doublings. With a scalar a row, the halves are read in regular signed windows, so that a warp's
// lanes do not diverge. A shared scalar is recoded once a block, by thread 0, as a wNAF. A thread
// computes a row in registers, by Jacobian doublings and mixed additions, and keeps the point's odd
// multiples in scratch. tiles.cuh turns the products into affine points.
#include "core/cuda/launch.h"
#include "ec/cuda/entry_readers.cuh"
#include "ec/cuda/kernels.h"
#include "ec/cuda/tiles.cuh"

namespace griffin::ec::cuda {
namespace {

/// Lanes read different indices, so here a thread's elements lie together: every read is then a
/// whole 32-byte sector.
class ScratchMultiples {
 public:
  __device__ ScratchMultiples(const Pass& pass, Ladder ladder)
      : start_(reinterpret_cast<uint4*>(pass.thread_elements) +
               2 * (blockIdx.x * blockDim.x + threadIdx.x) * elements_for_multiples(ladder)) {}

  __device__ void put(int index, Coordinate which, const Field32& value) {
    store_halves(place_of(index, which), value.words);
  }

  [[nodiscard]] __device__ Field32 get(int index, Coordinate which) const {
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

  __device__ VariableBase(const Pass& pass, Ladder ladder, Recode recode)
      : pass_(pass), multiples_(pass, ladder), recode_(recode) {}

  template <class Prefix>
  __device__ __forceinline__ Field32 begin(int row, Prefix prefix, const ScratchColumn& slot) {
    const Uint256 scalar = load_big_endian(pass_.job.scalars[row]);
    const TableEntry point = load_entry(pass_.point_of(row));
    const bool valid = is_valid_key(scalar) && !is_zero(point.y);
    // The loop is larger than the instruction cache. Warps that are kept in step share each miss.
    const auto keep_in_step = [full = is_in_full_iteration(pass_, row)] {
      if (full) __syncthreads();
    };
    const Jacobian<Field32> product =
        multiply_distinct(to_point<Field32>(point), recode_(scalar), multiples_, keep_in_step);
    slot.put(kPrefix, prefix());
    slot.put(kX, product.x);
    slot.put(kY, product.y);
    return select(valid, product.z, Field32{});
  }

  __device__ __forceinline__ static Affine<Field32> finish(const Field32& inverse,
                                                           const ScratchColumn& slot) {
    return to_affine(Jacobian<Field32>{slot.get(kX), slot.get(kY), {}},
                     inverse * slot.get(kPrefix));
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
    scalar_per_row_kernel(const __grid_constant__ Pass pass, Ladder ladder) {
  using Digits = SharedColumn<RegularRecoding<Word*>::kContainerWords>;
  __shared__ Digits::Storage storage;
  Digits digits(storage);
  VariableBase method(pass, ladder, [&](const Uint256& scalar) {
    return RegularRecoding<Digits>(scalar, ladder, digits);
  });
  run_tiles(pass, method, pass.shape.threads);
}

__global__ void __launch_bounds__(kBlockThreads, 1)
    shared_scalar_kernel(const __grid_constant__ Pass pass, Ladder ladder) {
  constexpr int kLength = WnafRecoding<Word*>::kContainerWords;
  using Recoding = WnafRecoding<Word[kLength]>;
  __shared__ Word steps[kLength];
  if (threadIdx.x == 0) {
    // An invalid scalar's results are dropped, but its steps must still be well formed.
    const Uint256 scalar = load_big_endian(pass.job.scalars.data);
    Recoding::write(select(is_valid_key(scalar), scalar, {1}), ladder.window, steps);
  }
  __syncthreads();
  VariableBase method(pass, ladder, [&](const Uint256&) { return Recoding(ladder.window, steps); });
  run_tiles(pass, method, pass.shape.threads);
  for (unsigned i = threadIdx.x; i < kLength; i += blockDim.x) {
    static_cast<volatile Word&>(steps[i]) = 0;
  }
}

}  // namespace

void launch_variable_base(const Pass& pass, Ladder ladder, const Context& context) {
  const bool shared = pass.job.scalars.is_shared();
  core::cuda::launch({.operation = context.operation,
                      .kernel = shared ? "variable base, wNAF" : "variable base, regular windows",
                      .grid = static_cast<unsigned>(pass.shape.blocks),
                      .block = static_cast<unsigned>(pass.shape.threads),
                      .stream = context.stream},
                     shared ? shared_scalar_kernel : scalar_per_row_kernel, pass, ladder);
}

}  // namespace griffin::ec::cuda
