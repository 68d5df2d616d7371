/// math/encoding.h for a pack of rows. Lanes past the last row repeat it, and write nothing.
#pragma once

#include <algorithm>
#include <cstring>

#include "core/secret.h"
#include "ec/cpu/lanes/points.h"
#include "ec/ops/multiplication.h"

namespace griffin::ec::cpu::lanes::GRIFFIN_LANES {

/// The rows of a batch's pack.
GRIFFIN_HOST_DEVICE core::Range rows_of(std::int64_t pack, std::int64_t rows) {
  return {pack * kLanes, std::min((pack + 1) * kLanes, rows)};
}

GRIFFIN_HOST_DEVICE std::int64_t row_in(core::Range rows, int lane) {
  return std::min(rows.begin + lane, rows.end - 1);
}

/// The 32 big-endian bytes at that offset of each row.
GRIFFIN_LANES_FUNCTION Number load_numbers(InputColumn column, int offset, core::Range rows) {
  std::array<LaneWords, 4> words;
  for (int lane = 0; lane < kLanes; ++lane) {
    const std::uint8_t* const bytes = column[row_in(rows, lane)] + offset;
    GRIFFIN_EACH_LIMB
    for (int i = 0; i < 4; ++i) {
      std::uint64_t word = 0;
      std::memcpy(&word, bytes + 8 * i, sizeof(word));
      words[3 - i][lane] = __builtin_bswap64(word);
    }
  }
  return std::bit_cast<Number>(words);
}

GRIFFIN_HOST_DEVICE void store_numbers(const Number& number, const Mask& kept, std::uint8_t* bytes,
                                       std::int64_t stride, std::int64_t count) {
  const std::array words{(number[0] & kept).words(), (number[1] & kept).words(),
                         (number[2] & kept).words(), (number[3] & kept).words()};
  for (std::int64_t lane = 0; lane < count; ++lane) {
    GRIFFIN_EACH_LIMB
    for (int i = 0; i < 4; ++i) {
      const std::uint64_t word = __builtin_bswap64(words[3 - i][lane]);
      std::memcpy(bytes + lane * stride + 8 * i, &word, sizeof(word));
    }
  }
}

struct Decoded {
  Affine<Field> point;  ///< Meaningless where it is not valid.
  Mask valid;
};

GRIFFIN_LANES_FUNCTION Decoded decode(InputColumn points, Format format, core::Range rows) {
  LaneWords first_bytes;
  for (int lane = 0; lane < kLanes; ++lane) first_bytes[lane] = *points[row_in(rows, lane)];
  const bool has_prefix = format != Format::xonly;
  const Vector prefix = has_prefix ? Vector::from(first_bytes) : Vector::all(kEvenPrefix);
  const Number x = load_numbers(points, has_prefix ? 1 : 0, rows);
  Decoded decoded{{Field::of(x), {}}, is_less(x, field_prime())};

  const Outlined base{decoded.point.x};
  const Field y_squared = value_of((square(base) * base).factor) + Field::from({7});
  if (format == Format::uncompressed) {
    const Number y = load_numbers(points, 1 + sizeof(Uint256), rows);
    decoded.point.y = Field::of(y);
    decoded.valid =
        decoded.valid & is_equal(prefix, kUncompressedPrefix) & is_less(y, field_prime());
  } else {
    const Factor root = square_root_candidate(Outlined{y_squared}).factor;
    decoded.point.y = negate_if(~is_clear(canonical(root)[0] ^ prefix, 0), value_of(root));
    decoded.valid = decoded.valid & is_equal(prefix | Vector::all(1), kOddPrefix);
  }
  const Outlined y{decoded.point.y};
  decoded.valid = decoded.valid & is_zero(value_of(square(y).factor) - y_squared);
  return decoded;
}

/// A job's points, pack by pack. One that all rows share is decoded once.
class GivenPoints {
 public:
  GRIFFIN_HOST_DEVICE const Decoded& of(const Multiplication& job, std::int64_t pack) {
    if (!is_decoded_) decoded_ = decode(job.points, job.point_format, rows_of(pack, job.rows));
    is_decoded_ = job.points.is_shared();
    return decoded_;
  }

 private:
  Decoded decoded_;
  bool is_decoded_ = false;
};

GRIFFIN_HOST_DEVICE Vector all_of(Status status) {
  return Vector::all(static_cast<std::uint64_t>(status));
}

/// As `is_valid_scalar`.
GRIFFIN_HOST_DEVICE Vector status_of_scalars(Form form, const Number& k) {
  Mask valid = is_less(k, group_order());
  if (form != Form::fixed_base_add) valid = valid & ~is_zero(k);
  return select(valid, all_of(Status::ok), all_of(Status::invalid_scalar));
}

/// Writes each row's status, and its point or zeros. Only the status becomes public.
GRIFFIN_LANES_FUNCTION void write(const Multiplication& job, std::int64_t pack,
                                  const Affine<Field>& point, const Vector& status,
                                  const Mask& infinite) {
  const core::Range rows = rows_of(pack, job.rows);
  const Mask valid = is_equal(status, static_cast<std::uint64_t>(Status::ok));
  const Mask ok = valid & ~infinite;
  const LaneWords statuses = select(valid & infinite, all_of(Status::infinity), status).words();
  for (int i = 0; i < rows.size(); ++i)
    job.status[rows.begin + i] = static_cast<Status>(statuses[i]);
  core::declassify(job.status + rows.begin, rows.size());

  std::uint8_t* out = job.out_row(rows.begin);
  const std::int64_t stride = point_size(job.out_format);
  if (job.out_format != Format::xonly) {
    const Number y = canonical(point.y);
    Vector prefix = Vector::all(kEvenPrefix) | (y[0] & Vector::all(1));
    if (job.out_format == Format::uncompressed) {
      prefix = Vector::all(kUncompressedPrefix);
      store_numbers(y, ok, out + 1 + sizeof(Uint256), stride, rows.size());
    }
    const LaneWords prefixes = (prefix & ok).words();
    for (int i = 0; i < rows.size(); ++i) out[i * stride] = static_cast<std::uint8_t>(prefixes[i]);
    ++out;
  }
  store_numbers(canonical(point.x), ok, out, stride, rows.size());
}

}  // namespace griffin::ec::cpu::lanes::GRIFFIN_LANES
