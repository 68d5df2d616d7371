// Compiled with AVX-512 for the library, and without it for the tests' twin.
#include "ec/cpu/lanes/kernels.h"

#include "ec/cpu/lanes/fixed_base.h"
#include "ec/cpu/lanes/variable_base.h"

namespace griffin::ec::cpu::lanes::GRIFFIN_LANES {

GRIFFIN_LANES_FUNCTION Affine<Field> load(const TableEntry* entries, int stride) {
  LaneWords indices;
  for (int lane = 0; lane < kLanes; ++lane) indices[lane] = lane * stride;
  return gather(entries, indices);
}

GRIFFIN_LANES_FUNCTION void add_to_each(std::span<const TableEntry> points,
                                        const TableEntry& addend, TableEntry* sums, void* scratch) {
  assert(points.size() % kLanes == 0);
  const std::span<Pack> packs = packs_in(scratch, std::ssize(points));
  const Affine<Field> shared = load(&addend, 0);
  Divisions divisions;
  for (std::size_t i = 0; i < packs.size(); ++i) {
    begin_distinct_addition(packs[i], load(&points[i * kLanes], 1), shared, divisions);
  }
  divisions.invert();
  for (std::size_t i = packs.size(); i-- > 0;) {
    store(end_addition(packs[i], divisions), sums + i * kLanes);
  }
}

GRIFFIN_LANES_FUNCTION unsigned decode_pack(InputColumn points, Format format, std::int64_t count,
                                            std::array<TableEntry, kPackRows>& entries) {
  const Decoded decoded = decode(points, format, {0, count});
  store(decoded.point, entries.data());
  const LaneWords valid = decoded.valid.words();
  unsigned bits = 0;
  for (int lane = 0; lane < count; ++lane) bits |= (valid[lane] & 1) << lane;
  return bits;
}

extern constinit const Kernels kKernels{kName, fixed_base, variable_base, add_to_each, decode_pack};

}  // namespace griffin::ec::cpu::lanes::GRIFFIN_LANES
