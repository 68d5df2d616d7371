#include "cli/curve/calculator.h"

#include <algorithm>
#include <cmath>

#include "cli/shares.h"
#include "core/fail.h"

namespace griffin::cli {
namespace {

using ec::kScalarSize;
using Lines = std::vector<std::int32_t>;

ConstTensorView bytes_view(const std::uint8_t* data, const Dims& shape) {
  return {data, DType::uint8, shape};
}

/// Packs the first `size` bytes of the slots of the chosen lines.
void gather(const SecretBuffer& slots, std::int64_t stride, std::int64_t size, const Lines& lines,
            SecretBuffer& packed, Device device) {
  packed.reserve(std::ssize(lines) * size, device);
  for_each_share(std::ssize(lines), kLeastRowsAThread, [&](core::Range share) {
    for (std::int64_t i = share.begin; i < share.end; ++i) {
      std::copy_n(slots.data() + lines[i] * stride, size, packed.data() + i * size);
    }
  });
}

void scatter(const SecretBuffer& packed, std::int64_t size, const Lines& lines,
             SecretBuffer& slots) {
  for_each_share(std::ssize(lines), kLeastRowsAThread, [&](core::Range share) {
    for (std::int64_t i = share.begin; i < share.end; ++i) {
      std::copy_n(packed.data() + i * size, size, slots.data() + lines[i] * size);
    }
  });
}

bool are_all_ok(const std::uint8_t* status, std::int64_t rows) {
  std::uint8_t any = 0;
  for (std::int64_t row = 0; row < rows; ++row) any |= status[row];
  return ec::Status{any} == ec::Status::ok;
}

}  // namespace

void Calculator::calculate(Batch& batch, SecretBuffer& results) {
  const Device device = plan_.portion().device;
  results.reserve(batch.size() * point_size(command_.options.format), device);
  status_.reserve(batch.size(), device);
  std::fill_n(status_.data(), batch.size(), static_cast<std::uint8_t>(ec::Status::ok));
  calculate_group(ec::Format::compressed, batch, results);
  if (reading_.has_point) calculate_group(ec::Format::uncompressed, batch, results);
  if (batch.could_be_swapped) check_order(batch);
  if (!are_all_ok(status_.data(), batch.size())) judge(batch);
}

void Calculator::calculate_group(ec::Format format, Batch& batch, SecretBuffer& results) {
  std::int64_t rows = batch.size();
  if (reading_.has_point || !batch.is_dense()) {
    group_lines_.clear();
    for (std::int32_t line = 0; line < batch.size(); ++line) {
      if (batch.lines[line] != Line::row) continue;
      if (!reading_.has_point || format_of(batch.point(line)) == format)
        group_lines_.push_back(line);
    }
    rows = std::ssize(group_lines_);
  }
  if (rows == 0) return;

  const Device device = plan_.portion().device;
  const std::uint8_t* const shared_point = shared_.point();
  ConstTensorView points =
      bytes_view(shared_point, {shared_point != nullptr ? point_size(format_of(shared_point)) : 0});
  if (reading_.has_point) {
    gather(batch.points, kPointSlot, point_size(format), group_lines_, group_points_, device);
    points = bytes_view(group_points_.data(), {rows, point_size(format)});
  }
  if (rows == batch.size()) return call(points, batch.scalars.data(), rows, results, status_);

  if (reading_.has_scalar)
    gather(batch.scalars, kScalarSize, kScalarSize, group_lines_, group_scalars_, device);
  const std::int64_t result_size = point_size(command_.options.format);
  group_results_.reserve(rows * result_size, device);
  group_status_.reserve(rows, device);
  call(points, group_scalars_.data(), rows, group_results_, group_status_);
  scatter(group_results_, result_size, group_lines_, results);
  scatter(group_status_, 1, group_lines_, status_);
}

void Calculator::call(const ConstTensorView& points, const std::uint8_t* scalars, std::int64_t rows,
                      SecretBuffer& results, SecretBuffer& status) {
  const ec::Options options = plan_.options();
  const ConstTensorView scalar_view = reading_.has_scalar
                                          ? bytes_view(scalars, {rows, kScalarSize})
                                          : bytes_view(shared_.scalar(), {kScalarSize});
  const TensorView out(results.data(), DType::uint8, {rows, point_size(options.format)});
  const TensorView status_view(status.data(), DType::uint8, {rows});
  if (command_.operation == Operation::pubkeys)
    return ec::public_keys(scalar_view, out, status_view, options);
  const auto function = command_.operation == Operation::multiply ? ec::multiply : ec::tweak_add;
  function(points, scalar_view, out, status_view, options, {}, {});
}

/// Half of all scalars pass for an x, so swapped columns put about half of the points off the
/// curve. Only the statuses are looked at: trying the other column as points would not be
/// constant-time.
void Calculator::check_order(Batch& batch) {
  const auto statuses = std::span(status_.data(), batch.size());
  const auto off_curve = static_cast<std::uint8_t>(ec::Status::invalid_point);
  unordered_rows_ += std::ranges::count(batch.lines, Line::row);
  unordered_rows_off_curve_ += std::ranges::count(statuses, off_curve);
  const std::int64_t first = std::ranges::find(statuses, off_curve) - statuses.begin();
  const auto rows = static_cast<double>(unordered_rows_);
  const double fewest_by_chance = rows / 2 - 2 * std::sqrt(rows);  // Four standard deviations.
  if (first == batch.size() || static_cast<double>(unordered_rows_off_curve_) < fewest_by_chance)
    return;
  batch.lines.clear();  // The rows that passed are in doubt too.
  batch.refusal = {first,
                   fmt::format("the point is not on the curve. That holds for {} of {} rows, "
                               "as it would if the scalar came first; say which is which "
                               "with --point-column and --scalar-column",
                               unordered_rows_off_curve_, unordered_rows_)};
}

void Calculator::judge(Batch& batch) const {
  for (std::int64_t line = 0; line < batch.size(); ++line) {
    const ec::Status status{status_.data()[line]};
    if (status == ec::Status::ok) continue;
    // A fault of an operand that every row shares is no row's to be marked for.
    if (status == ec::Status::invalid_scalar && !reading_.has_scalar)
      core::throw_error(shared_.scalar_source(), explain(status));
    if (status == ec::Status::invalid_point && !reading_.has_point)
      core::throw_error("--point", explain(status));
    if (!reading_.marks_invalid) {
      batch.lines.resize(line);
      batch.refusal = {line, explain(status)};
      return;
    }
    batch.lines[line] = Line::invalid;
    if (!batch.first_invalid || line < batch.first_invalid->line)
      batch.first_invalid = {line, explain(status)};
  }
}

std::string Calculator::explain(ec::Status status) const {
  if (status != ec::Status::invalid_scalar) return to_string(status);
  return fmt::format("the {} is out of range: it must be from {} to the group order less 1",
                     reading_.scalar_name, command_.operation == Operation::tweak ? 0 : 1);
}

}  // namespace griffin::cli
