/// k·P in variable time: the GLV endomorphism (Gallant, Lambert and Vanstone, 2001) halves the
/// doublings, and the halves are read in signed windows, or for a shared scalar as a wNAF. The odd
/// multiples of P share one z, as in libsecp256k1's ecmult, so that all additions are mixed. One
/// thread computes a batch's rows in turn, in Jacobian coordinates, and inverts once for them all.
#pragma once

#include <array>
#include <span>

#include "core/interrupt.h"
#include "ec/cpu/batch.h"
#include "ec/cpu/variable_time/kernels.h"
#include "ec/math/variable_base.h"
#include "ec/ops/multiplication.h"

namespace griffin::ec::cpu::variable_time {

/// Either recoding, spelled out, so that one copy of the multiplication loop serves both.
class StepList {
 public:
  template <class Recoding>
  void assign(const Recoding& recoding) {
    windows_ = recoding.windows();
    size_ = recoding.size();
    for (int i = 0; i < size_; ++i) steps_[i] = recoding[i];
  }

  [[nodiscard]] SignedWindows windows() const { return windows_; }
  [[nodiscard]] int size() const { return size_; }
  Step operator[](int step) const { return steps_[step]; }

 private:
  std::array<Step, 2 * kHalfBits> steps_{};
  SignedWindows windows_{};
  int size_ = 0;
};

inline void recode(const Uint256& k, bool shared, SignedWindows windows, StepList& steps) {
  using Container = Words<WnafRecoding<Word*>::kContainerWords>;
  Container words;
  if (shared) {
    WnafRecoding<Container>::write_variable_time(k, kWnafWindow, words);
    steps.assign(WnafRecoding(kWnafWindow, words));
  } else {
    steps.assign(RegularRecoding(k, windows, words));
  }
}

template <class Field>
[[gnu::noinline]] Jacobian<Field> multiply_row(const Affine<Field>& point, const Uint256& k,
                                               const StepList& steps) {
  LocalMultiples<Field> multiples;
  const Jacobian<Field> product = multiply_distinct_variable_time(point, steps, multiples);
  if (is_zero(product.z)) [[unlikely]] {
    return multiply_any_variable_time(point, k);
  }
  return product;
}

template <class Field>
[[gnu::noinline]] void multiply_batch(const Multiplication& job, SignedWindows windows,
                                      std::span<Row<Field>> rows) {
  StepList steps;
  Affine<Field> point;
  bool valid_point = false;
  const auto find_product = [&](std::size_t i) {
    const auto row = static_cast<std::int64_t>(i);
    if (i % 64 == 63) core::check_interrupt();  // A tuned batch can take half a second.
    const Uint256 k = load_big_endian(job.scalars[row]);
    if (i == 0 || !job.scalars.is_shared()) recode(k, job.scalars.is_shared(), windows, steps);
    if (i == 0 || !job.points.is_shared()) {
      valid_point = decode(job.points[row], job.point_format, point);
    }
    rows[i].irregular = false;
    if (!valid_point || !is_valid_key(k)) {
      job.reject(row, valid_point ? Status::invalid_scalar : Status::invalid_point);
      return Field{};
    }
    // The group's order is prime, so this is finite.
    const Jacobian<Field> product = multiply_row(point, k, steps);
    rows[i].point = {product.x, product.y};
    return product.z;
  };
  invert_together(rows, find_product);
  for (std::int64_t i = 0; i < job.rows; ++i) {
    const Row<Field>& row = rows[i];
    if (row.irregular) continue;
    const Jacobian<Field> product{row.point.x, row.point.y, row.denominator};
    encode_point(to_affine(product, row.quotient), job.out_format, job.out_row(i));
    job.status[i] = Status::ok;
  }
}

}  // namespace griffin::ec::cpu::variable_time
