// Sums of groups by complete Jacobian additions, and the silent-payment matching of ops/matching.h.
// Both invert once a batch.
#include "ec/cpu/groups.h"

#include <array>

#include "core/interrupt.h"
#include "core/secret.h"
#include "ec/cpu/batch.h"
#include "ec/cpu/field64.h"

namespace griffin::ec::cpu {
namespace {

constexpr std::int64_t kPointsBetweenChecks = 1024;

template <class Field>
[[gnu::noinline]] Status sum_group(const Summation& job, std::int64_t row, Jacobian<Field>& sum) {
  const core::Range group = job.points.of(row);
  bool valid = true;
  for (std::int64_t index = group.begin; valid && index < group.end; ++index) {
    if (index % kPointsBetweenChecks == 0) core::check_interrupt();
    Affine<Field> point;
    valid = decode(job.points[index], job.point_format, point);
    sum = add_any_variable_time(sum, point);
  }
  return job.verdict(row, valid, is_zero(sum.z));
}

/// Outputs that wait for their inversion, and then for the comparison with the labels.
template <class Chains>
class LabelSearch {
 public:
  explicit LabelSearch(const Matching& job) : job_(job) {}

  /// An output that is not on the curve pays nobody.
  void add(std::int64_t row, std::int64_t index, std::int64_t place) {
    Affine<Field64<Chains, Timing::variable>> output;  // It is public.
    if (!decode(job_.outputs[index], job_.output_format, output)) return;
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

  const Matching& job_;
  std::array<Row<Field>, kGroupBatch> outputs_;
  std::array<Origin, kGroupBatch> origins_;
  std::size_t size_ = 0;
};

}  // namespace

template <class Chains>
void sum_rows_variable_time(const Summation& job, core::Range rows) {
  using Field = Field64<Chains, Timing::variable>;
  if (job.points.offsets == nullptr) {
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      Affine<Field> point;
      const bool valid = decode(job.points[row], job.point_format, point);
      job.finish(row, valid ? Status::ok : Status::invalid_point, point);
    }
    return;
  }
  std::array<Row<Field>, kGroupBatch> sums;
  Status* const status = job.status + rows.begin;
  invert_together(std::span(sums.data(), rows.size()), [&](std::size_t i) {
    Jacobian<Field> sum{};
    status[i] = sum_group(job, rows.begin + static_cast<std::int64_t>(i), sum);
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
  LabelSearch<Chains> search(job);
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
