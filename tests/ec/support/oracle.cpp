#include "ec/support/oracle.h"

#include <secp256k1.h>

#include <algorithm>
#include <map>

#include "core/cpu.h"
#include "core/partition.h"

namespace griffin::test {
namespace {

using ec::Format;
using ec::Status;

constexpr std::int64_t kFullSize = ec::point_size(Format::uncompressed);

Status compute_row(const secp256k1_context* context, const Batch& batch, std::int64_t row,
                   secp256k1_pubkey& point) {
  const std::uint8_t* scalar = &batch.scalars[batch.shared_scalar ? 0 : row * ec::kScalarSize];
  if (batch.operation == Operation::public_keys) {
    return secp256k1_ec_pubkey_create(context, &point, scalar) != 0 ? Status::ok
                                                                    : Status::invalid_scalar;
  }
  const std::int64_t size = ec::point_size(batch.point_format);
  const auto first = batch.points.begin() + (batch.shared_point ? 0 : row * size);
  const Bytes given =
      (batch.point_format == Format::xonly ? Bytes{2} : Bytes{}) + Bytes(first, first + size);
  const bool hybrid = given[0] > 4;
  if (hybrid || secp256k1_ec_pubkey_parse(context, &point, given.data(), given.size()) == 0) {
    return Status::invalid_point;
  }
  const auto tweak = batch.operation == Operation::multiply ? secp256k1_ec_pubkey_tweak_mul
                                                            : secp256k1_ec_pubkey_tweak_add;
  if (tweak(context, &point, scalar) != 0) return Status::ok;
  return secp256k1_ec_seckey_verify(context, scalar) != 0 ? Status::infinity
                                                          : Status::invalid_scalar;
}

template <class T>
void repeat(std::vector<T>& values, std::int64_t size) {
  const std::size_t period = values.size();
  values.resize(size);
  for (std::size_t done = period; done < values.size(); done += period) {
    std::copy_n(values.begin(), std::min(period, values.size() - done), &values[done]);
  }
}

Batch mixed_batch(Operation operation) {
  constexpr int kRows = 1009;  // A prime, so that no block or chunk repeats another.
  std::vector<Number> scalars = random_numbers(kRows, 11);
  scalars[5] = 0;
  scalars[700] = kN;
  Batch batch{.operation = operation, .scalars = to_bytes(scalars)};
  if (operation == Operation::public_keys) return batch;
  std::vector<Number> logarithms = random_numbers(kRows, 12);
  logarithms[9] = 0;  // Spelled as zero bytes, which are no point.
  logarithms[300] = scalars[300];
  logarithms[301] = kN - scalars[301];
  batch.points = points_of(logarithms, batch.point_format);
  return batch;
}

}  // namespace

std::int64_t Batch::rows() const {
  return shared_scalar ? std::ssize(points) / ec::point_size(point_format)
                       : std::ssize(scalars) / ec::kScalarSize;
}

Bytes Results::in(Format format) const {
  const std::int64_t size = ec::point_size(format);
  Bytes bytes(status.size() * size);
  for (std::int64_t row = 0; row < std::ssize(status); ++row) {
    if (status[row] != Status::ok) continue;
    const std::uint8_t* full = &points[row * kFullSize];
    std::copy_n(full + (format == Format::xonly ? 1 : 0), size, &bytes[row * size]);
    if (format == Format::compressed) bytes[row * size] = 2 + full[kFullSize - 1] % 2;
  }
  return bytes;
}

Results expected_results(const Batch& batch) {
  static const secp256k1_context* const context = secp256k1_context_create(SECP256K1_CONTEXT_NONE);
  const std::int64_t rows = batch.rows();
  Results results{Bytes(rows * kFullSize), std::vector<Status>(rows)};
  const int workers = core::workers_for(rows, 500, core::cpu_threads());
  core::run_workers(workers, [&](int worker) {
    const core::Range share = core::share_of(rows, workers, worker);
    for (std::int64_t row = share.begin; row < share.end; ++row) {
      secp256k1_pubkey point;
      results.status[row] = compute_row(context, batch, row, point);
      std::size_t size = kFullSize;
      if (results.status[row] != Status::ok) continue;
      secp256k1_ec_pubkey_serialize(context, &results.points[row * kFullSize], &size, &point,
                                    SECP256K1_EC_UNCOMPRESSED);
    }
  });
  return results;
}

Bytes points_of(const std::vector<Number>& scalars, Format format) {
  return expected_results({.scalars = to_bytes(scalars)}).in(format);
}

Example Example::resized(std::int64_t rows) const {
  Example other = *this;
  if (!batch.shared_scalar) repeat(other.batch.scalars, rows * ec::kScalarSize);
  if (!batch.shared_point && !batch.points.empty()) {
    repeat(other.batch.points, rows * ec::point_size(batch.point_format));
  }
  repeat(other.expected.points, rows * kFullSize);
  repeat(other.expected.status, rows);
  return other;
}

const Example& mixed_example(Operation operation) {
  static std::map<Operation, Example> examples;
  if (!examples.contains(operation)) examples.emplace(operation, mixed_batch(operation));
  return examples.at(operation);
}

Bytes invalid_points(Format format) {
  // x = 1 is on the curve, and so would p + 1 be if it were reduced. x = 0 and x = 5 are not.
  const std::vector<Number> bad_x{0, 5, kP, kP + 1, power_of_two(256) - 1};
  if (format == Format::xonly) return to_bytes(bad_x);

  const Number y_of_1("0x4218f20ae6c646b363db68605822fb14264ca8d2587fdd6fbc750d587e76a7ee");
  const Number x_of_1("0x1fe1e5ef3fceb5c135ab7741333ce5a6e80d68167653f6b2b24bcbcfaaaff507");
  const bool full = format == Format::uncompressed;
  const Bytes y = full ? to_bytes({y_of_1}) : Bytes{};
  Bytes points;
  for (const Number& x : bad_x) points = points + Bytes(1, full ? 4 : 3) + to_bytes({x}) + y;
  for (const std::uint8_t prefix : Bytes{0, 1, 2, 3, 4, 5, 6, 7, 0x82, 0x84, 0xff}) {
    const bool right = full ? prefix == 4 : prefix == 2 || prefix == 3;
    if (!right) points = points + Bytes{prefix} + to_bytes({1}) + y;
  }
  if (!full) return points;
  return points + Bytes{4} + to_bytes({1, y_of_1 + 1}) + Bytes{4} + to_bytes({x_of_1, kP + 1}) +
         Bytes{4} + to_bytes({0, 0});
}

}  // namespace griffin::test
