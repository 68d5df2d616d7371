/// k·G and P + k·G in lanes, by the signed windows of math/windows.h and batched affine additions.
/// A pass over the batch ends one addition and begins the next, so the passes go up and down in
/// turn. The top window and P take a complete addition, so no row needs a slow path.
///
/// The modes differ only in how an entry is read. In variable time each lane loads its own, which
/// was prefetched some packs before. In constant time the whole window is loaded into registers,
/// and permutes pick from them.
#pragma once

#include "core/interrupt.h"
#include "ec/cpu/lanes/batch.h"

namespace griffin::ec::cpu::lanes::GRIFFIN_LANES {

/// Below this, an inversion a window costs more than affine additions save.
inline constexpr std::int64_t kLeastAffineRows = 320;

/// Two packs take longer than a load from memory.
inline constexpr std::int64_t kPacksAhead = 2;

/// As `to_signed_bits`.
GRIFFIN_LANES_FUNCTION void read_scalars(const Multiplication& job, std::int64_t index,
                                         Pack& pack) {
  Number k = load_numbers(job.scalars, 0, rows_of(index, job.rows));
  pack.status = status_of_scalars(job.form, k);
  pack.infinite = {};
  const Mask even = is_clear(k[0], 0);
  const Number n = all_of(group_order());
  const Mask negative = subtract_from(k, {n[0] & even, n[1] & even, n[2] & even, n[3] & even});
  GRIFFIN_EACH_LIMB
  for (int i = 0; i < 4; ++i)
    pack.signed_bits[i] = k[i] >> 1 | (i < 3 ? k[i + 1] : ~negative) << 63;
}

GRIFFIN_HOST_DEVICE Affine<Field> pick_from(const SlicedWindow& window, const Vector& index) {
  static_assert(SlicedWindow::kEntries == 64);
  const Mask even_sixteen = is_clear(index, 4);
  const Mask low_half = is_clear(index, 5);
  const auto coordinate = [&](int first_limb) {
    return Field{each_limb([&](int p, int i) {
      const auto among_32 = [&](int first) {
        const std::uint64_t* const limbs = &window.limbs[first_limb + i][first];
        return blend(even_sixteen[p], pick(limbs, index[p]), pick(limbs + 16, index[p]));
      };
      return blend(low_half[p], among_32(0), among_32(32));
    })};
  };
  return {coordinate(0), coordinate(limbs::kCount)};
}

/// One window of the table.
class Window {
 public:
  GRIFFIN_HOST_DEVICE Window(const Windows& windows, int index)
      : entries_(windows.table.entries + windows.table.layout.first_entry(index)),
        sliced_(windows.sliced == nullptr ? nullptr : windows.sliced + index),
        first_bit_(windows.table.layout.first_bit(index)),
        width_(windows.table.layout.width(index)) {}

  [[nodiscard]] GRIFFIN_LANES_FUNCTION Affine<Field> term_of(const Pack& pack) const {
    const Digits digits = digits_at(pack.signed_bits, first_bit_, width_);
    const auto with_sign = [&](const Affine<Field>& entry) {
      return Affine<Field>{entry.x, negate_if(digits.negative, entry.y)};
    };
    if (sliced_ != nullptr) return with_sign(pick_from(*sliced_, digits.index));
    return with_sign(gather(entries_, digits.index.words()));
  }

  GRIFFIN_HOST_DEVICE void prefetch(const Pack& pack) const {
    if (sliced_ != nullptr) return;
    const LaneWords indices = digits_at(pack.signed_bits, first_bit_, width_).index.words();
#pragma GCC unroll 16
    for (const std::uint64_t index : indices) __builtin_prefetch(entries_ + index, 0, 2);
  }

 private:
  const TableEntry* entries_;
  const SlicedWindow* sliced_;
  int first_bit_;
  int width_;
};

GRIFFIN_HOST_DEVICE const Affine<Field>& accepted(const Decoded& given, Pack& pack) {
  pack.status = select(given.valid, pack.status, all_of(Status::invalid_point));
  return given.point;
}

/// Calls `visit(i)` for each pack, upwards or downwards, and `prepare(i)` some packs earlier.
template <class Prepare, class Visit>
GRIFFIN_HOST_DEVICE void take_pass(std::int64_t packs, bool upwards, Prepare prepare, Visit visit) {
  const auto index = [=](std::int64_t step) { return upwards ? step : packs - 1 - step; };
  for (std::int64_t step = -kPacksAhead; step < packs; ++step) {
    if (step + kPacksAhead < packs) prepare(index(step + kPacksAhead));
    if (step >= 0) visit(index(step));
  }
}

GRIFFIN_LANES_FUNCTION void sum_in_affine(const Multiplication& job, const Windows& windows,
                                          std::span<Pack> packs) {
  const int count = windows.table.layout.count();
  const Window lowest(windows, 0);
  Divisions divisions;
  bool upwards = true;
  for (int index = 1; index < count; ++index, upwards = !upwards) {
    core::check_interrupt();
    const Window window(windows, index);
    const auto prepare = [&](std::int64_t i) {
      if (index == 1) {
        read_scalars(job, i, packs[i]);
        lowest.prefetch(packs[i]);
      }
      window.prefetch(packs[i]);
    };
    take_pass(std::ssize(packs), upwards, prepare, [&](std::int64_t i) {
      const Affine<Field> term = window.term_of(packs[i]);
      const Affine<Field> sum =
          index == 1 ? lowest.term_of(packs[i]) : end_addition(packs[i], divisions);
      (index + 1 < count ? begin_distinct_addition : begin_any_addition)(packs[i], sum, term,
                                                                         divisions);
    });
    divisions.invert();
  }

  const auto nothing = [](std::int64_t /*i*/) {};
  if (job.form == Form::fixed_base_add) {
    GivenPoints given;
    take_pass(std::ssize(packs), upwards, nothing, [&](std::int64_t i) {
      const Affine<Field> sum = end_addition(packs[i], divisions);
      begin_any_addition(packs[i], sum, accepted(given.of(job, i), packs[i]), divisions);
    });
    divisions.invert();
    upwards = !upwards;
  }
  take_pass(std::ssize(packs), upwards, nothing, [&](std::int64_t i) {
    const Pack& pack = packs[i];
    const Affine<Field> sum = select(pack.was_infinite, pack.point, end_addition(pack, divisions));
    write(job, i, sum, pack.status, pack.infinite);
  });
}

GRIFFIN_LANES_FUNCTION void sum_in_jacobian(const Multiplication& job, const Windows& windows,
                                            std::span<Pack> packs) {
  const int top = windows.table.layout.count() - 1;
  Divisions divisions;
  GivenPoints given;
  for (std::int64_t i = 0; i < std::ssize(packs); ++i) {
    Pack& pack = packs[i];
    read_scalars(job, i, pack);
    Jacobian<Field> sum = to_jacobian(Window(windows, 0).term_of(pack));
    for (int index = 1; index < top; ++index) {
      Window(windows, index + 1).prefetch(pack);
      add_distinct_to(sum, Window(windows, index).term_of(pack));
    }
    add_any_to(sum, Window(windows, top).term_of(pack));
    if (job.form == Form::fixed_base_add) add_any_to(sum, accepted(given.of(job, i), pack));
    put_result(pack, sum, divisions);
  }
  normalize_and_write(job, packs, divisions);
}

GRIFFIN_LANES_FUNCTION void fixed_base(const Multiplication& job, const Windows& windows,
                                       void* scratch) {
  const auto sum = job.rows >= kLeastAffineRows ? sum_in_affine : sum_in_jacobian;
  sum(job, windows, packs_in(scratch, job.rows));
}

}  // namespace griffin::ec::cpu::lanes::GRIFFIN_LANES
