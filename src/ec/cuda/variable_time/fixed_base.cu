// k·G and P + k·G in variable time: fixed-base multiplication by signed windows (math/windows.h).
// A thread sums one table entry a window in registers, by mixed additions in XYZZ coordinates
// (madd-2008-s in Bernstein and Lange's Explicit-Formulas Database), while cp.async fetches the
// next entry. P is one more term. tiles.cuh turns the sums into affine points.
//
// It is bound by the integer multiplier, which it keeps 84% busy on an H100; the rest goes to
// carries and additions. So Karatsuba is slower (0.89 times): its additions cost more than the
// products that it saves. Batched affine additions need a third fewer products, but stream their
// state through memory (0.78). GLV halves the table, which is too little to drop a window (0.95).
#include "core/cuda/launch.h"
#include "ec/cuda/variable_time/entry_readers.cuh"
#include "ec/cuda/variable_time/kernels.h"
#include "ec/cuda/variable_time/tiles.cuh"

namespace griffin::ec::cuda::variable_time {
namespace {

template <class Reader>
class FixedBase {
 public:
  static constexpr int kSlotElements = kFixedBaseSlotElements;

  struct SharedStorage {
    typename Reader::Storage reader;
    SharedColumn<kWords>::Storage signed_bits;
  };

  __device__ FixedBase(const Pass& pass, SharedStorage& storage)
      : pass_(pass),
        reader_(pass.table.entries, storage.reader),
        signed_bits_(storage.signed_bits) {}

  template <class Prefix>
  __device__ __forceinline__ Field begin(int row, Prefix prefix, const Slot& slot) {
    const Uint256 scalar = load_big_endian(pass_.job.scalars[row]);
    bool valid = is_valid_key(scalar);  // A zero tweak is left to slow_rows.cu.
    signed_bits_.store(to_signed_bits(scalar));

    const int windows = pass_.table.layout.count();
    bool negative = request(0);
    const auto next_term = [&](int i) {
      TableEntry entry;
      if (i < windows) {
        entry = reader_.take();
      } else {
        entry = load_entry(pass_.point_of(row));
        valid = valid && !is_zero(entry.y);
      }
      const Affine<Field> term = to_point<Field>(entry, negative);
      negative = i + 1 < windows && request(i + 1);
      return term;
    };
    const int terms = windows + (pass_.job.form == Form::fixed_base_add ? 1 : 0);
    const Field denominator = XyzzSum::begin<Field>(terms, next_term, prefix, slot);
    return select(valid, denominator, Field{});
  }

  __device__ __forceinline__ static Affine<Field> finish(const Field& inverse, const Slot& slot) {
    return XyzzSum::finish(inverse, slot);
  }

 private:
  /// Asks for a window's entry, and returns whether it is to be negated.
  __device__ __forceinline__ bool request(int window) {
    const Digit digit = window_digit(signed_bits_, pass_.table.layout, window);
    reader_.request(digit.index);
    return digit.negative;
  }

  const Pass& pass_;
  Reader reader_;
  SharedColumn<kWords> signed_bits_;
};

template <class Method, bool kFullBlock>
__global__ void __launch_bounds__(kBlockThreads, 1)
    variable_time_fixed_base_kernel(const __grid_constant__ Pass pass) {
  extern __shared__ uint4 shared[];
  Method method(pass, *reinterpret_cast<typename Method::SharedStorage*>(shared));
  run_tiles(pass, method, kFullBlock ? kBlockThreads : static_cast<int>(blockDim.x));
}

template <class Reader, bool kFullBlock = false>
void launch_with(const Pass& pass, std::string_view name, const Context& context) {
  core::cuda::launch({.operation = context.operation,
                      .kernel = name,
                      .grid = static_cast<unsigned>(pass.shape.blocks),
                      .block = static_cast<unsigned>(pass.shape.threads),
                      .shared_bytes = sizeof(typename FixedBase<Reader>::SharedStorage),
                      .stream = context.stream},
                     variable_time_fixed_base_kernel<FixedBase<Reader>, kFullBlock>, pass);
}

}  // namespace

void launch_fixed_base(const Pass& pass, const Context& context) {
  if (pass.table.layout.entries() == SharedTableReader::kEntries) {
    return launch_with<SharedTableReader>(pass, "fixed base, table in shared memory", context);
  }
  // With the block's size known, the additions need fewer moves between registers.
  if (pass.shape.threads == kBlockThreads) {
    return launch_with<GlobalTableReader, true>(pass, "fixed base", context);
  }
  launch_with<GlobalTableReader>(pass, "fixed base, small blocks", context);
}

}  // namespace griffin::ec::cuda::variable_time
