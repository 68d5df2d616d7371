/// k·G and P + k·G in variable time: fixed-base multiplication by signed windows (math/windows.h),
/// with batched affine additions. One thread takes a batch through the windows together, so that
/// each window costs one inversion, and prefetches the next window's table entries meanwhile. A row
/// that meets an equal or opposite point is redone alone, by complete Jacobian formulas.
#pragma once

#include <span>

#include "core/interrupt.h"
#include "ec/cpu/batch.h"
#include "ec/ops/multiplication.h"

namespace griffin::ec::cpu::variable_time {

/// Below this, an inversion a window costs more than affine additions save.
inline constexpr std::int64_t kLeastAffineBatch = 48;

/// The complete path, with an inversion of its own. It also gives invalid rows their status.
template <class Field>
[[gnu::noinline]] void add_generator_multiple_alone(const Multiplication& job,
                                                    const TableView& table, std::int64_t row) {
  Jacobian<Field> start{};
  const Uint256 k = load_big_endian(job.scalars[row]);
  if (job.form == Form::fixed_base_add) {
    Affine<Field> point;
    if (!decode(job.points[row], job.point_format, point)) {
      return job.reject(row, Status::invalid_point);
    }
    start = {point.x, point.y, one<Field>()};
  }
  if (!is_valid_scalar(job.form, k)) {
    return job.reject(row, Status::invalid_scalar);
  }
  const Jacobian<Field> sum = add_multiple_variable_time(start, k, table);
  if (is_zero(sum.z)) return job.reject(row, Status::infinity);
  encode_point(normalize(sum), job.out_format, job.out_row(row));
  job.status[row] = Status::ok;
}

/// Leaves k·G in each regular row.
template <class Field>
void sum_windows(const Multiplication& job, const TableView& table, std::span<Row<Field>> rows) {
  // An entry is prefetched a whole pass before it is needed, which hides the cache miss.
  const auto look_up = [table](Row<Field>& row, int window) {
    row.digit = window_digit(row.signed_bits, table.layout, window);
    __builtin_prefetch(table.entries + row.digit.index, 0, 2);
  };
  const auto entry_of = [rows, entries = table.entries](std::size_t i) {
    return to_point<Field>(entries[rows[i].digit.index], rows[i].digit.negative);
  };

  for (std::int64_t i = 0; i < job.rows; ++i) {
    const Uint256 k = load_big_endian(job.scalars[i]);
    rows[i].irregular = !is_valid_key(k);
    rows[i].signed_bits = to_signed_bits(k);  // Any bits at all index within the table.
    look_up(rows[i], 0);
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    rows[i].point = entry_of(i);
    look_up(rows[i], 1);
  }
  const int windows = table.layout.count();
  for (int window = 1; window < windows; ++window) {
    add_together(rows, entry_of, [=](std::size_t i) {
      if (window + 1 < windows) look_up(rows[i], window + 1);
    });
  }
}

/// Adds each row's own point, or the one that they share.
template <class Field>
void add_given_points(const Multiplication& job, std::span<Row<Field>> rows) {
  // `signed_bits` is no longer needed, so it holds the point's y between the two passes.
  Affine<Field> given;
  bool valid = false;
  invert_together(rows, [&](std::size_t i) {
    if (i == 0 || !job.points.is_shared()) {
      valid = decode(job.points[static_cast<std::int64_t>(i)], job.point_format, given);
    }
    rows[i].signed_bits = canonical(given.y);
    return valid ? given.x - rows[i].point.x : Field{};
  });
  for (Row<Field>& row : rows) {
    const Field slope = (Field::from(row.signed_bits) - row.point.y) * row.quotient;
    row.point = add_along(slope, row.point, row.point.x + row.point.x + row.denominator);
  }
}

template <class Field>
[[gnu::noinline]] void add_generator_multiples(const Multiplication& job, const TableView& table,
                                               std::span<Row<Field>> rows) {
  const bool together = job.rows >= kLeastAffineBatch;
  if (together) {
    sum_windows(job, table, rows);
    if (job.form == Form::fixed_base_add) add_given_points(job, rows);
  }
  for (std::int64_t i = 0; i < job.rows; ++i) {
    if (together && !rows[i].irregular) {
      encode_point(rows[i].point, job.out_format, job.out_row(i));
      job.status[i] = Status::ok;
    } else {
      core::check_interrupt();
      add_generator_multiple_alone<Field>(job, table, i);
    }
  }
}

}  // namespace griffin::ec::cpu::variable_time
