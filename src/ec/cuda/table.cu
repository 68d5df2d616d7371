// Builds the table of multiples of G in two steps, as in baby-step giant-step. A window's entry is
// an odd multiple of its base, and so the sum of a coarse and a fine multiple. `seed_kernel`
// computes the few of those by double-and-add, a thread each. In `entry_kernel` each entry then
// costs one affine addition, and a block shares one inversion (Montgomery's batch inversion).
#include "core/cuda/launch.h"
#include "core/scratch.h"
#include "ec/cuda/backend.h"
#include "ec/cuda/batch_inverse.cuh"
#include "ec/cuda/columns.cuh"

namespace griffin::ec::cuda {
namespace {

using Field = VariableTimeField32;
using Point = Affine<Field>;

/// Small blocks, so that the few seeds spread over many multiprocessors.
constexpr int kSeedThreads = 64;

/// Entries a thread computes under one inversion.
constexpr int kEntriesPerThread = 32;
constexpr int kEntriesPerBlock = kEntriesPerThread * kBlockThreads;

/// With F = 2^fine_bits, entry i is the multiple 2i + 1 = (2(i / F) + 1)·F + (2(i % F) + 1 - F).
/// The fine term is smaller than the coarse one and never zero, so they are always distinct.
struct Seeds {
  TableEntry* entries;  ///< For each window, F fine ones and then F coarse ones.
  int fine_bits;

  [[nodiscard]] constexpr int per_kind() const { return 1 << fine_bits; }
  [[nodiscard]] constexpr TableEntry* fine(int window) const {
    return entries + 2 * window * per_kind();
  }
  [[nodiscard]] constexpr TableEntry* coarse(int window) const { return fine(window) + per_kind(); }
};

/// factor·2^shift·G, for a small positive factor.
__device__ Point shifted_multiple(Word factor, int shift) {
  const Point base = generator<Field>();
  Jacobian<Field> sum{base.x, base.y, one<Field>()};
#pragma unroll 1
  for (int bit = 30 - __clz(factor); bit >= -shift; --bit) {
    sum = twice(sum);
    if (bit >= 0 && (factor >> bit & 1) != 0) sum = add_distinct(sum, base);
  }
  return to_affine_variable_time(sum);
}

__global__ void __launch_bounds__(kSeedThreads) seed_kernel(WindowLayout layout, Seeds seeds) {
  const int window = blockIdx.y;
  const int seed = blockIdx.x * kSeedThreads + threadIdx.x;
  if (seed >= 2 * seeds.per_kind()) return;
  const bool coarse = seed >= seeds.per_kind();
  const int odd = 2 * (seed % seeds.per_kind()) + 1;
  const int factor = coarse ? odd : odd - seeds.per_kind();
  const Point point =
      shifted_multiple(abs(factor), layout.first_bit(window) + (coarse ? seeds.fine_bits : 0));
  store_entry(seeds.fine(window) + seed, to_entry(negate_if(factor < 0, point)));
}

__global__ void __launch_bounds__(kBlockThreads, 1)
    entry_kernel(WindowLayout layout, Seeds seeds, TableEntry* table) {
  const int window = blockIdx.y;
  const int first = blockIdx.x * kEntriesPerBlock;
  const int end = min(first + kEntriesPerBlock, 1 << (layout.width(window) - 1));
  if (first >= end) return;
  TableEntry* const entries = table + layout.first_entry(window);
  const auto fine = [&](int i) {
    return to_point<Field>(load_entry(seeds.fine(window) + (i & (seeds.per_kind() - 1))));
  };
  const auto coarse = [&](int i) {
    return to_point<Field>(load_entry(seeds.coarse(window) + (i >> seeds.fine_bits)));
  };

  // An entry's place holds its prefix product until the entry is known.
  Field product = one<Field>();
  int i = first + threadIdx.x;
  for (; i < end; i += kBlockThreads) {
    store_halves(reinterpret_cast<uint4*>(entries + i), product.words);
    product = product * (fine(i).x - coarse(i).x);
  }
  Field inverse = invert_across_block(product);
  for (i -= kBlockThreads; i >= first; i -= kBlockThreads) {
    const Point a = coarse(i);
    const Point b = fine(i);
    const Field prefix{load_halves(reinterpret_cast<const uint4*>(entries + i))};
    store_entry(entries + i, to_entry(add_along((b.y - a.y) * (prefix * inverse), a, a.x + b.x)));
    inverse = inverse * (b.x - a.x);
  }
}

dim3 grid_for(const WindowLayout& layout, int per_window, int per_block) {
  return {static_cast<unsigned>(core::ceil_div(per_window, per_block)),
          static_cast<unsigned>(layout.count())};
}

}  // namespace

void build_table(std::string_view operation, const WindowLayout& layout, TableEntry* entries,
                 Device device, StreamView stream) {
  const core::cuda::DeviceScope scope(operation, device);
  const int widest = layout.width(0);
  Seeds seeds{.entries = nullptr, .fine_bits = widest / 2};
  const int per_window = 2 * seeds.per_kind();
  const core::Scratch memory(operation, sizeof(TableEntry) * layout.count() * per_window, device,
                             {}, stream);
  seeds.entries = reinterpret_cast<TableEntry*>(memory.data());

  core::cuda::launch({.operation = operation,
                      .kernel = "table seeds",
                      .grid = grid_for(layout, per_window, kSeedThreads),
                      .block = kSeedThreads,
                      .stream = stream},
                     seed_kernel, layout, seeds);
  core::cuda::launch({.operation = operation,
                      .kernel = "table entries",
                      .grid = grid_for(layout, 1 << (widest - 1), kEntriesPerBlock),
                      .block = kBlockThreads,
                      .stream = stream},
                     entry_kernel, layout, seeds, entries);
}

}  // namespace griffin::ec::cuda
