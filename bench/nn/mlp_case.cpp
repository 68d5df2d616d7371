#include "bench/nn/mlp_case.h"

#include <algorithm>
#include <functional>

#include "core/fail.h"

namespace griffin::bench {
namespace {

using reference::HostMatrix;

constexpr std::int64_t kSampledRows = 8;

/// The matrices one after another.
Buffer upload(std::initializer_list<std::reference_wrapper<const HostMatrix>> matrices,
              Device device) {
  std::int64_t bytes = 0;
  for (const HostMatrix& matrix : matrices) bytes += std::ssize(matrix.bytes);
  Buffer buffer(bytes, device);
  auto* next = static_cast<std::byte*>(buffer.data());
  for (const HostMatrix& matrix : matrices) {
    copy(matrix.view(), {next, matrix.dtype, matrix.view().shape, device});
    next += matrix.bytes.size();
  }
  synchronize(device);
  return buffer;
}

/// Evenly spread from the first to the last, which also varies their place within a tile.
std::vector<std::int64_t> sample_rows(std::int64_t rows) {
  std::vector<std::int64_t> sample(std::min(rows, kSampledRows));
  const std::int64_t last = std::ssize(sample) - 1;
  for (std::int64_t i = 1; i <= last; ++i) sample[i] = i * (rows - 1) / last;
  return sample;
}

}  // namespace

MlpCase::MlpCase(const MlpShape& shape, Device device)
    : shape_(shape), sampled_rows_(sample_rows(shape.tokens)) {
  const reference::Mlp mlp(shape.dtype, shape.tokens, shape.hidden, shape.intermediate);
  x_ = upload({mlp.x}, device);
  gate_and_up_ = upload({mlp.gate, mlp.up}, device);
  down_ = upload({mlp.down}, device);
  out_ = Buffer(x_.size(), device);
  expected_ = mlp.result(reference::exact_rows(mlp.x, sampled_rows_));
}

ConstTensorView MlpCase::x() const { return x_.view(shape_.dtype, {shape_.tokens, shape_.hidden}); }

ConstTensorView MlpCase::gate_and_up() const {
  return gate_and_up_.view(shape_.dtype, {2 * shape_.intermediate, shape_.hidden});
}

ConstTensorView MlpCase::gate() const {
  return gate_and_up_.view(shape_.dtype, {shape_.intermediate, shape_.hidden});
}

ConstTensorView MlpCase::up() const {
  ConstTensorView view = gate();
  view.data = static_cast<const std::byte*>(view.data) + gate_and_up_.size() / 2;
  return view;
}

ConstTensorView MlpCase::down() const {
  return down_.view(shape_.dtype, {shape_.hidden, shape_.intermediate});
}

TensorView MlpCase::out() { return out_.view(shape_.dtype, {shape_.tokens, shape_.hidden}); }

void MlpCase::verify(std::string_view name, const Work& work) {
  HostMatrix result{shape_.dtype, shape_.tokens, shape_.hidden};
  std::ranges::fill(result.bytes, std::byte{0xff});
  copy(result.view(), out());
  work({});
  copy(out(), result.view());
  synchronize(device());
  const std::string mismatches = reference::find_mismatches(result, expected_, sampled_rows_);
  if (!mismatches.empty()) core::fail("bench", "swiglu_mlp by {}: {}", name, mismatches);
}

std::string MlpCase::verified() const {
  return fmt::format("{} of {} rows against float64", sampled_rows_.size(), shape_.tokens);
}

}  // namespace griffin::bench
