// k·G and P + k·G: a thread sums a row's table entries in registers, while the next entry is on its
// way. The last addition is an affine one, under the inversion that the sum needs anyway.
#include "core/cuda/launch.h"
#include "ec/cuda/entry_readers.cuh"
#include "ec/cuda/kernels.h"
#include "ec/cuda/tiles.cuh"

namespace griffin::ec::cuda {
namespace {

using Point = Affine<Field32>;

template <class Reader>
class FixedBase {
 public:
  static constexpr int kSlotElements = kFixedBaseSlotElements;

  __device__ FixedBase(const Pass& pass, Reader& reader, const SharedColumn<kWords>& signed_bits)
      : pass_(pass), reader_(reader), signed_bits_(signed_bits) {}

  /// Sums all terms but the last, and leaves the slope to the last as rise·zz / (run·zzz).
  __device__ __forceinline__ Field32 begin(int row, const Field32& prefix,
                                           const ScratchColumn& slot) {
    const bool tweak = pass_.job.operation == Operation::tweak_add;
    const Uint256 scalar = load_big_endian(pass_.job.scalars[row]);
    bool valid = is_valid_key(scalar);  // A zero tweak is the slow path's.
    signed_bits_.assign(to_signed_bits(scalar));

    // One loop serves every term, skipping what the first two and the last do not need: a second
    // copy of the addition would not fit the instruction cache.
    const int windows = pass_.table.layout.count();
    const int last = tweak ? windows : windows - 1;
    Xyzz<Field32> sum;
    request(0);
#pragma unroll 1
    for (int term = 0; term <= last; ++term) {
      Point next = term < windows ? take() : to_point<Field32>(load_entry(pass_.point_of(row)));
      if (term + 1 < windows) request(term + 1);
      if (term == 0) {
        sum.x = next.x;
        sum.y = next.y;
        continue;
      }
      if (term == last) {
        valid = valid && !is_zero(next.y.words);
        slot.put(kLastX, next.x);
        slot.put(kLastY, next.y);
      }
      if (term > 1) next = {next.x * sum.zz, next.y * sum.zzz};
      const Field32 run = next.x - sum.x;
      const Field32 rise = next.y - sum.y;
      Field32 zz_factor;
      Field32 zzz_factor;
      if (term == last) {
        slot.put(kRun, run);
        slot.put(kRise, rise);
        slot.put(kScaledXSum, next.x + sum.x);
#ifdef X_BREAK
        slot.put(kNumerator, sum.zz * prefix);
        return select(valid, sum.zzz * run, Field32{});
#endif
        zz_factor = prefix;
        zzz_factor = run;
      } else {
        const auto chord = detail::follow_chord(sum.x, sum.y, run, rise);
        sum.x = chord.x;
        sum.y = chord.y;
        zz_factor = chord.run_squared;
        zzz_factor = chord.run_cubed;
      }
      if (term > 1) {
        sum.zz = sum.zz * zz_factor;
        sum.zzz = sum.zzz * zzz_factor;
      } else {
        sum.zz = zz_factor;
        sum.zzz = zzz_factor;
      }
    }
    slot.put(kNumerator, sum.zz);
    return select(valid, sum.zzz, Field32{});
  }

  /// With `begin`, 11M + 2S, where a projective addition and a conversion would take 14M + 3S.
  __device__ __forceinline__ static Point finish(const Field32& inverse,
                                                 const ScratchColumn& slot) {
    const Field32 over_run_z = inverse * slot.get(kNumerator);
    const Field32 over_zz = square(over_run_z * slot.get(kRun));
    return add_along(over_run_z * slot.get(kRise), {slot.get(kLastX), slot.get(kLastY)},
                     over_zz * slot.get(kScaledXSum));
  }

 private:
  enum Element { kNumerator = 1, kRun, kRise, kScaledXSum, kLastX, kLastY };

  __device__ __forceinline__ void request(int window) {
    const Digit digit = window_digit(signed_bits_, pass_.table.layout, window);
    reader_.request(digit.index);
    negative_ = digit.negative;
  }

  __device__ __forceinline__ Point take() { return to_point<Field32>(reader_.take(), negative_); }

  const Pass& pass_;
  Reader& reader_;
  const SharedColumn<kWords>& signed_bits_;
  bool negative_ = false;  ///< The sign of the entry on its way.
};

template <class Reader>
struct SharedStorage {
  typename Reader::Storage reader;
  SharedColumn<kWords>::Storage signed_bits;
};

template <class Reader>
__global__ void __launch_bounds__(kBlockThreads, kBlocksPerProcessor)
    fixed_base_kernel(const __grid_constant__ Pass pass) {
  extern __shared__ uint4 shared[];
  auto& storage = *reinterpret_cast<SharedStorage<Reader>*>(shared);
  Reader reader(pass.table.entries, storage.reader);
  const SharedColumn<kWords> signed_bits(storage.signed_bits);
  FixedBase<Reader> method(pass, reader, signed_bits);
  run_tiles(pass, method);
}

}  // namespace

void launch_fixed_base(const Pass& pass, StreamView stream) {
  const bool table_fits = pass.table.layout.entries() == SharedTableReader::kEntries;
  core::cuda::launch(
      {.operation = name_of(pass.job.operation),
       .kernel = table_fits ? "fixed base, table in shared memory" : "fixed base",
       .grid = static_cast<unsigned>(pass.shape.blocks),
       .block = kBlockThreads,
       .shared_bytes = std::int64_t(table_fits ? sizeof(SharedStorage<SharedTableReader>) : sizeof(SharedStorage<GlobalTableReader>)),
       .stream = stream},
#ifdef X_NO_SHARED
      fixed_base_kernel<GlobalTableReader>,
#else
      table_fits ? fixed_base_kernel<SharedTableReader> : fixed_base_kernel<GlobalTableReader>,
#endif
      pass);
}

}  // namespace griffin::ec::cuda
