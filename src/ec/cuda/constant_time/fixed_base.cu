// k·G in constant time: one table entry for each signed odd window (math/windows.h), summed by XYZZ
// mixed additions (madd-2008-s in the Explicit-Formulas Database). A thread owns a row. The block
// walks the windows together, and each window's entries are copied whole into shared memory (by TMA
// on Hopper, by cp.async elsewhere) behind the addition before it.
#include "ec/cuda/constant_time/staged_window.cuh"
#include "ec/math/big_endian.h"
#include "ec/math/xyzz_sum.h"

namespace griffin::ec::cuda::constant_time {
namespace {

using SignedBits = SharedColumn<kWords>;

constexpr std::int64_t window_bytes(const WindowLayout& layout) {
  return layout.first_entry(1) * std::int64_t{sizeof(TableEntry)};
}

__global__ void __launch_bounds__(kBlockThreads, 1)
    constant_time_fixed_base_kernel(const __grid_constant__ Pass pass,
                                    const __grid_constant__ TableView table) {
  extern __shared__ __align__(128) uint4 entries[];
  __shared__ SignedBits::Storage storage;
  const SignedBits signed_bits(storage);
  const WindowLayout& layout = table.layout;
  StagedWindow staged(table, entries);
  staged.request(0);

  for_each_product(pass, [&](int row, bool is_last_turn) {
    signed_bits.store(to_signed_bits(load_big_endian(pass.job.scalars[row])));
    const Xyzz<Field> sum = sum_distinct<Field>(layout.count(), [&](int window) {
      const Digit digit = window_digit(signed_bits, layout, window);
      const Affine<Field> entry = staged.read(digit.index - layout.first_entry(window));
      const int next = window + 1 < layout.count() ? window + 1 : 0;
      if (next != 0 || !is_last_turn) staged.request(next);
      return negate_if(digit.negative, entry);
    });

    // Only the top window can meet an equal point, and only with its last entry (see windows.h).
    // An opposite point, for k = 0, rightly leaves infinity.
    const bool negative = window_digit(signed_bits, layout, layout.count() - 1).negative;
    const Affine<Field> doubled =
        to_point<Field>(load_entry(table.entries + layout.entries()), negative);
    return select(both(is_zero(sum.zz), is_zero(sum.x)), to_jacobian(doubled), to_jacobian(sum));
  });
}

}  // namespace

WindowLayout fixed_base_layout(std::int64_t shared_memory) {
  // Every GPU from sm_80 up has room for 11 bits.
  constexpr WindowLayout kWidest(kWidestStagedWindow);
  constexpr std::int64_t kOtherBytes = sizeof(SignedBits::Storage) + 128;
  return window_bytes(kWidest) + kOtherBytes <= shared_memory ? kWidest : WindowLayout(11);
}

void launch_fixed_base(const Pass& pass, const TableView& table, const Context& context) {
  core::cuda::Launch launch = launch_for(pass, "fixed base, constant time", kBlockThreads, context);
  launch.shared_bytes = window_bytes(table.layout);
  core::cuda::launch(launch, constant_time_fixed_base_kernel, pass, table);
}

}  // namespace griffin::ec::cuda::constant_time
