#include "cli/calculator.h"

#include <algorithm>
#include <vector>

namespace griffin::cli {
namespace {

using ec::kScalarSize;

ConstTensorView bytes_view(const std::uint8_t* data, const Dims& shape) {
  return {data, DType::uint8, shape};
}

/// Packs the first `size` bytes of each of the chosen rows.
void gather(const std::uint8_t* source, std::int64_t stride, std::int64_t size,
            const std::vector<std::int64_t>& rows, std::uint8_t* packed) {
  for (const std::int64_t row : rows) packed = std::copy_n(source + row * stride, size, packed);
}

void scatter(const std::uint8_t* packed, std::int64_t size, const std::vector<std::int64_t>& rows,
             std::uint8_t* destination) {
  for (const std::int64_t row : rows) {
    std::copy_n(packed, size, destination + row * size);
    packed += size;
  }
}

}  // namespace

void Calculator::Outputs::reserve(std::int64_t rows, const ec::Options& options) {
  points.reserve(rows * point_size(options.format), *options.device);
  status.reserve(rows, *options.device);
}

Results Calculator::calculate(const Batch& batch, const ec::Options& options) {
  outputs_.reserve(batch.rows, options);
  if (shared_.columns().point) {
    calculate_rows_of(ec::Format::compressed, batch, options);
    calculate_rows_of(ec::Format::uncompressed, batch, options);
  } else {
    const std::uint8_t* point = shared_.point();
    call(bytes_view(point, {point != nullptr ? point_size(format_of(point)) : 0}),
         batch.scalars.data(), batch.rows, outputs_, options);
  }

  const std::span status(outputs_.status.data(), batch.rows);
  const auto failed = std::find_if(status.begin(), status.end(), [](std::uint8_t byte) {
    return ec::Status{byte} != ec::Status::ok;
  });
  const std::int64_t rows = failed - status.begin();
  return {.points = std::span(outputs_.points.data(), rows * point_size(options.format)),
          .rows = rows,
          .failure = failed == status.end() ? ec::Status::ok : ec::Status{*failed}};
}

void Calculator::calculate_rows_of(ec::Format format, const Batch& batch,
                                   const ec::Options& options) {
  std::vector<std::int64_t> members;
  for (std::int64_t row = 0; row < batch.rows; ++row) {
    if (format_of(batch.points.data() + row * kPointSlot) == format) members.push_back(row);
  }
  const std::int64_t rows = std::ssize(members);
  if (rows == 0) return;

  group_points_.reserve(rows * point_size(format), *options.device);
  gather(batch.points.data(), kPointSlot, point_size(format), members, group_points_.data());
  const ConstTensorView points = bytes_view(group_points_.data(), {rows, point_size(format)});
  if (rows == batch.rows) return call(points, batch.scalars.data(), rows, outputs_, options);

  if (shared_.columns().scalar) {
    group_scalars_.reserve(rows * kScalarSize, *options.device);
    gather(batch.scalars.data(), kScalarSize, kScalarSize, members, group_scalars_.data());
  }
  group_outputs_.reserve(rows, options);
  call(points, group_scalars_.data(), rows, group_outputs_, options);
  scatter(group_outputs_.points.data(), point_size(options.format), members,
          outputs_.points.data());
  scatter(group_outputs_.status.data(), 1, members, outputs_.status.data());
}

void Calculator::call(const ConstTensorView& points, const std::uint8_t* scalars, std::int64_t rows,
                      Outputs& outputs, const ec::Options& options) const {
  const ConstTensorView scalar_view = shared_.columns().scalar
                                          ? bytes_view(scalars, {rows, kScalarSize})
                                          : bytes_view(shared_.scalar(), {kScalarSize});
  const TensorView out(outputs.points.data(), DType::uint8, {rows, point_size(options.format)});
  const TensorView status(outputs.status.data(), DType::uint8, {rows});
  switch (operation_) {
    case Operation::pubkeys:
      return ec::public_keys(scalar_view, out, status, options);
    case Operation::multiply:
      return ec::multiply(points, scalar_view, out, status, options);
    case Operation::tweak:
      return ec::tweak_add(points, scalar_view, out, status, options);
  }
}

}  // namespace griffin::cli
