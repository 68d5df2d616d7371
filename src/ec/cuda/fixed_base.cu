// k·G and P + k·G: a thread sums a row's table entries in registers, while the next entry is on its
// way. A tweak's point is one more term.
#include "core/cuda/launch.h"
#include "ec/cuda/entry_readers.cuh"
#include "ec/cuda/kernels.h"
#include "ec/cuda/tiles.cuh"

namespace griffin::ec::cuda {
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
  __device__ __forceinline__ Field32 begin(int row, Prefix prefix, const ScratchColumn& slot) {
    const Uint256 scalar = load_big_endian(pass_.job.scalars[row]);
    bool valid = is_valid_key(scalar);  // A zero tweak is the slow path's.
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
      const Affine<Field32> term = to_point<Field32>(entry, negative);
      negative = i + 1 < windows && request(i + 1);
      return term;
    };
    const int terms = windows + (pass_.job.operation == Operation::tweak_add ? 1 : 0);
    const Field32 denominator = TermSum::begin<Field32>(terms, next_term, prefix, slot);
    return select(valid, denominator, Field32{});
  }

  __device__ __forceinline__ static Affine<Field32> finish(const Field32& inverse,
                                                           const ScratchColumn& slot) {
    return TermSum::finish(inverse, slot);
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
    fixed_base_kernel(const __grid_constant__ Pass pass) {
  extern __shared__ uint4 shared[];
  Method method(pass, *reinterpret_cast<typename Method::SharedStorage*>(shared));
  run_tiles(pass, method, kFullBlock ? kBlockThreads : static_cast<int>(blockDim.x));
}

template <class Reader, bool kFullBlock = false>
void launch_with(const Pass& pass, std::string_view name, StreamView stream) {
  core::cuda::launch({.operation = name_of(pass.job.operation),
                      .kernel = name,
                      .grid = static_cast<unsigned>(pass.shape.blocks),
                      .block = static_cast<unsigned>(pass.shape.threads),
                      .shared_bytes = sizeof(typename FixedBase<Reader>::SharedStorage),
                      .stream = stream},
                     fixed_base_kernel<FixedBase<Reader>, kFullBlock>, pass);
}

}  // namespace

void launch_fixed_base(const Pass& pass, StreamView stream) {
  if (pass.table.layout.entries() == SharedTableReader::kEntries) {
    return launch_with<SharedTableReader>(pass, "fixed base, table in shared memory", stream);
  }
  // With the block's size known, the additions need fewer moves between registers.
  if (pass.shape.threads == kBlockThreads) {
    return launch_with<GlobalTableReader, true>(pass, "fixed base", stream);
  }
  launch_with<GlobalTableReader>(pass, "fixed base, small blocks", stream);
}

}  // namespace griffin::ec::cuda
