// Sums of groups by complete Jacobian additions, and the silent-payment matching of ops/matching.h.
// Both invert once a batch.
#include "ec/cpu/groups.h"

#include <array>

#include "core/interrupt.h"
#include "core/secret.h"
#include "ec/cpu/batch.h"
#include "ec/cpu/field64.h"
#include "ec/cpu/lanes/kernels.h"

namespace griffin::ec::cpu {
namespace {

constexpr std::int64_t kPointsBetweenChecks = 1024;

/// Decodes the points of some rows, at rising indices. Square roots are most of the work here, so
/// where there are lanes it takes a pack of them ahead.
class PointReader {
 public:
  PointReader(const Groups& points, Format format, core::Range rows)
      : points_(points),
        format_(format),
        end_(points.offsets == nullptr ? rows.end : points.of(rows.end - 1).end),
        kernels_(format == Format::uncompressed ? nullptr : lanes::kernels()) {}

  template <class Field>
  bool read(std::int64_t index, Affine<Field>& point) {
    if (index >= ahead_.end) {
      if (kernels_ == nullptr || end_ - index < lanes::kLeastRows) {
        return decode(points_[index], format_, point);
      }
      ahead_ = {index, std::min(end_, index + lanes::kPackRows)};
      valid_ = kernels_->decode({points_[index], points_.width}, format_, ahead_.size(), decoded_);
    }
    const TableEntry& entry = decoded_[index - ahead_.begin];
    point = {Field::from(entry.x), Field::from(entry.y)};
    return (valid_ >> (index - ahead_.begin) & 1) != 0;
  }

 private:
  std::array<TableEntry, lanes::kPackRows> decoded_;
  const Groups& points_;
  Format format_;
  std::int64_t end_;
  const lanes::Kernels* kernels_;
  core::Range ahead_{};
  unsigned valid_ = 0;
};

template <class Field>
[[gnu::noinline]] Status sum_group(const Summation& job, std::int64_t row, PointReader& reader,
                                   Jacobian<Field>& sum) {
  const core::Range group = job.points.of(row);
  bool valid = true;
  for (std::int64_t index = group.begin; valid && index < group.end; ++index) {
    if (index % kPointsBetweenChecks == 0) core::check_interrupt();
    Affine<Field> point;
    valid = reader.read(index, point);
    sum = add_any_variable_time(sum, point);
  }
  return job.verdict(row, valid, is_zero(sum.z));
}

/// Outputs that wait for their inversion, and then for the comparison with the labels.
template <class Chains>
class LabelSearch {
 public:
  LabelSearch(const Matching& job, core::Range rows)
      : reader_(job.outputs, job.output_format, rows), job_(job) {}

  /// An output that is not on the curve pays nobody.
  void add(std::int64_t row, std::int64_t index, std::int64_t place) {
    Affine<Field64<Chains, Timing::variable>> output;  // It is public.
    if (!reader_.read(index, output)) return;
    outputs_[size_].point = {{output.x.limbs}, {output.y.limbs}};
    origins_[size_] = {row, place};
    if (++size_ == outputs_.size()) flush();
  }

  [[gnu::noinline]] void flush() {
    if (size_ == 0) return;
    const auto key_of = [this](std::size_t i) { return job_.candidate<Field>(origins_[i].row); };
    // None is zero: an output with the key's own x has matched already.
    invert_together(std::span(outputs_.data(), size_),
                    [&](std::size_t i) { return outputs_[i].point.x - key_of(i).x; });
    for (std::size_t i = 0; i < size_; ++i) {
      core::check_interrupt();
      const Word label =
          core::declassified(job_.find_label(outputs_[i].point, key_of(i), outputs_[i].quotient));
      Match& least = job_.matches[origins_[i].row];
      if (label != 0) least = std::min(least, match_of(origins_[i].place, label));
    }
    size_ = 0;
  }

 private:
  using Field = Field64<Chains, Timing::constant>;

  struct Origin {
    std::int64_t row, place;
  };

  PointReader reader_;
  const Matching& job_;
  std::array<Row<Field>, kGroupBatch> outputs_;
  std::array<Origin, kGroupBatch> origins_;
  std::size_t size_ = 0;
};

}  // namespace

template <class Chains>
void sum_rows_variable_time(const Summation& job, core::Range rows) {
  using Field = Field64<Chains, Timing::variable>;
  PointReader reader(job.points, job.point_format, rows);
  if (job.points.offsets == nullptr) {
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      Affine<Field> point;
      const bool valid = reader.read(row, point);
      job.finish(row, valid ? Status::ok : Status::invalid_point, point);
    }
    return;
  }
  std::array<Row<Field>, kGroupBatch> sums;
  Status* const status = job.status + rows.begin;
  invert_together(std::span(sums.data(), rows.size()), [&](std::size_t i) {
    Jacobian<Field> sum{};
    status[i] = sum_group(job, rows.begin + static_cast<std::int64_t>(i), reader, sum);
    sums[i].point = {sum.x, sum.y};
    return sum.z;
  });
  for (std::int64_t i = 0; i < rows.size(); ++i) {
    const Jacobian<Field> sum{sums[i].point.x, sums[i].point.y, sums[i].denominator};
    job.finish(rows.begin + i, status[i], to_affine(sum, sums[i].quotient));
  }
}

template <class Chains>
void match_rows(const Matching& job, core::Range rows) {
  LabelSearch<Chains> search(job, rows);
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    if (job.status[row] != Status::ok) continue;
    const core::Range group = job.outputs.of(row);
    for (std::int64_t index = group.begin; index < group.end && job.matches[row] == kNoMatch;
         ++index) {
      if (core::declassified(job.is_candidate(row, index))) {
        job.matches[row] = match_of(index - group.begin, 0);
      } else if (job.label_count > 0) {
        search.add(row, index, index - group.begin);
      }
    }
  }
  search.flush();
}

template void sum_rows_variable_time<PortableLimbs>(const Summation&, core::Range);
template void match_rows<PortableLimbs>(const Matching&, core::Range);
#ifdef GRIFFIN_ADX_LIMBS
template void sum_rows_variable_time<NativeLimbs>(const Summation&, core::Range);
template void match_rows<NativeLimbs>(const Matching&, core::Range);
#endif

}  // namespace griffin::ec::cpu
