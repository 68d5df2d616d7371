// k·G, P + k·G and k·P in constant time. A thread first leaves each row's product in Jacobian form,
// and then normalises the batch with one inversion. k·G sums a table entry for each signed odd
// window (math/windows.h), by batched affine additions. k·P uses GLV with regular signed windows,
// as libsecp256k1's ecmult_const does. Every look-up scans all the entries that it might want.
#include "ec/cpu/constant_time/kernels.h"

#include <array>
#include <span>

#include "core/interrupt.h"
#include "core/secret.h"
#include "ec/cpu/constant_time/scan.h"
#include "ec/math/variable_base.h"

namespace griffin::ec::cpu::constant_time {
namespace {

constexpr WindowLayout kLayout(kWindow);

/// Below this, an inversion a window costs more than affine additions save.
constexpr std::int64_t kLeastAffineRows = 64;

template <class Field>
Jacobian<Field> product_of(const Row<Field>& row) {
  return {row.point.x, row.point.y, row.denominator};
}

template <class Field>
void set_product(Row<Field>& row, const Jacobian<Field>& product) {
  row.point = {product.x, product.y};
  row.denominator = product.z;
}

// Not inlined, so that these long formulas are compiled once.

template <class Field>
[[gnu::noinline]] Jacobian<Field> distinct_sum(const Jacobian<Field>& a, const Affine<Field>& b) {
  return add_distinct(a, b);
}

template <class Field>
[[gnu::noinline]] Jacobian<Field> any_sum(const Jacobian<Field>& a, const Affine<Field>& b) {
  return complete_addition(a, b, distinct_sum(a, b));
}

template <class Field>
GRIFFIN_HOST_DEVICE void look_up(const TableEntry* table, const Uint256& signed_bits, int window,
                                 Affine<Field>& entry) {
  const Digit digit = window_digit(signed_bits, kLayout, window);
  const Word first = kLayout.first_entry(window);
  scan(std::span(table + first, table + kLayout.first_entry(window + 1)), digit.index - first,
       entry);
  entry.y = negate_if(digit.negative, entry.y);
}

/// Leaves k·G in each row. Only the top window can meet an equal or opposite point.
template <class Field>
void multiply_generator(const Multiplication& job, const TableEntry* table,
                        std::span<Row<Field>> rows, Affine<Field>* addends) {
  for (std::int64_t i = 0; i < job.rows; ++i) {
    rows[i].signed_bits = to_signed_bits(load_big_endian(job.scalars[i]));
    look_up(table, rows[i].signed_bits, 0, rows[i].point);
    look_up(table, rows[i].signed_bits, 1, addends[i]);
  }
  constexpr int kTop = kLayout.count() - 1;
  const int first_jacobian = job.rows >= kLeastAffineRows ? kTop : 1;
  for (int window = 1; window < first_jacobian; ++window) {
    // The next scan keeps the vector units busy while the multiplier finishes this addition.
    add_together(
        rows, [=](std::size_t i) { return addends[i]; },
        [=](std::size_t i) { look_up(table, rows[i].signed_bits, window + 1, addends[i]); });
  }
  for (std::int64_t i = 0; i < job.rows; ++i) {
    Jacobian<Field> sum = to_jacobian(rows[i].point);
    for (int window = first_jacobian; window < kTop; ++window) {
      sum = distinct_sum(sum, addends[i]);
      look_up(table, rows[i].signed_bits, window + 1, addends[i]);
    }
    set_product(rows[i], any_sum(sum, addends[i]));
  }
}

/// The `Multiples` of math/variable_base.h.
template <class Field>
class ScannedMultiples {
 public:
  void put(int index, Coordinate which, const Field& value) { place(*this, index, which) = value; }
  [[nodiscard]] Field get(int index, Coordinate which) const { return place(*this, index, which); }

  [[nodiscard]] Affine<Field> scan(Word index) const {
    Affine<Field> found;
    constant_time::scan(std::span<const Affine<Field>>(points_), index, found);
    return found;
  }

 private:
  static constexpr int kCount = 1 << (kPointWindow - 1);

  static auto& place(auto& self, int index, Coordinate which) {
    if (which == Coordinate::beta_x) return self.spare_[index];
    return which == Coordinate::x ? self.points_[index].x : self.points_[index].y;
  }

  alignas(TableEntry) std::array<Affine<Field>, kCount> points_;
  std::array<Field, kCount> spare_;
};

template <class Field>
[[gnu::noinline]] Jacobian<Field> multiply_point(const Affine<Field>& point, const Uint256& k) {
  ScannedMultiples<Field> multiples;
  Words<RegularRecoding<Word*>::kContainerWords> digits;
  return multiply_any<kPointWindow>(point, k, multiples, digits);
}

/// Points are public, so they are decoded in the faster field.
template <class Chains, class Field>
bool decode_public(const Multiplication& job, std::int64_t row, Affine<Field>& point) {
  Affine<Field64<Chains, Timing::variable>> decoded;
  const bool valid = decode(job.points[row], job.point_format, decoded);
  point = {{decoded.x.limbs}, {decoded.y.limbs}};
  return valid;
}

}  // namespace

template <class Chains>
void run_batch(const Multiplication& job, const TableEntry* table, void* scratch) {
  using Field = Field64<Chains, Timing::constant>;
  const std::span rows(static_cast<Row<Field>*>(scratch), job.rows);
  if (job.form != Form::variable_base) {
    multiply_generator(job, table, rows, reinterpret_cast<Affine<Field>*>(rows.data() + job.rows));
  }

  Affine<Field> point{};
  bool valid_point = true;
  invert_together(rows, [&](std::size_t index) {
    const auto i = static_cast<std::int64_t>(index);
    if (i % 64 == 63) core::check_interrupt();
    const Uint256 k = load_big_endian(job.scalars[i]);
    if (job.form != Form::fixed_base) {
      if (i == 0 || !job.points.is_shared()) valid_point = decode_public<Chains>(job, i, point);
      set_product(rows[i], job.form == Form::variable_base ? multiply_point(point, k)
                                                           : any_sum(product_of(rows[i]), point));
    }
    job.status[i] = core::declassified(
        status_of(valid_point, is_valid_scalar(job.form, k), is_zero(rows[i].denominator)));
    return job.status[i] == Status::ok ? rows[i].denominator : one<Field>();
  });

  for (std::int64_t i = 0; i < job.rows; ++i) {
    if (job.status[i] == Status::ok) {
      encode_point(to_affine(product_of(rows[i]), rows[i].quotient), job.out_format,
                   job.out_row(i));
    } else {
      job.reject(i, job.status[i]);
    }
  }
}

template void run_batch<PortableLimbs>(const Multiplication&, const TableEntry*, void*);
#ifdef GRIFFIN_ADX_LIMBS
template void run_batch<NativeLimbs>(const Multiplication&, const TableEntry*, void*);
#endif

}  // namespace griffin::ec::cpu::constant_time
