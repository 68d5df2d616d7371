#include "nn/attention/call.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/dtype.h"

namespace griffin::test {
namespace {

using reference::HostMatrix;

constexpr std::int64_t kSpareSlots = 5;
constexpr std::int64_t kPoisonedKeyPeriod = 7;

std::int64_t span_of(const Dims& shape, Order order) {
  return shape[0] * shape[1] * (shape[2] + (order == Order::cache_slice ? kSpareSlots : 0)) *
         shape[3] * (order == Order::every_other_column ? 2 : 1);
}

Dims strides_of(const Dims& shape, Order order) {
  const std::int64_t heads = shape[1];
  const std::int64_t length = shape[2];
  const std::int64_t size = shape[3];
  const std::int64_t head = span_of({1, 1, length, size}, order);
  if (order == Order::tokens_first) return {heads * head, size, heads * size, 1};
  if (order == Order::reversed) return {heads * head, head, -size, 1};
  if (order == Order::every_other_column) return {heads * head, head, 2 * size, 2};
  if (order == Order::transposed) return {heads * head, head, 1, length};
  return {heads * head, head, size, 1};
}

void write_minus_infinity(DType dtype, std::byte* element) {
  core::dispatch("test", core::kFloatTypes, dtype, [&]<DType kType>(core::Tag<kType>) {
    const auto value = core::narrow<core::HostElement<kType>>(-HUGE_VALF);
    std::memcpy(element, &value, sizeof value);
  });
}

void poison_row(HostMatrix& matrix, std::int64_t row) {
  const std::int64_t bytes = matrix.columns * element_size(matrix.dtype);
  std::fill_n(matrix.bytes.begin() + row * bytes, bytes, std::byte{GuardedBuffer::kPoison});
}

/// The row-major index of a broadcast tensor's element.
std::int64_t broadcast_index(const Dims& shape, const Dims& position) {
  std::int64_t index = 0;
  for (int axis = -shape.rank(); axis < 0; ++axis) {
    index = index * shape[axis] + (shape[axis] == 1 ? 0 : position[axis]);
  }
  return index;
}

}  // namespace

PlacedHeads::PlacedHeads(DType dtype, const Dims& shape, Device device, Order order)
    : memory_(span_of(shape, order) * element_size(dtype), device,
              order == Order::misaligned ? element_size(dtype) : 0),
      view_(memory_.data(), dtype, shape, strides_of(shape, order), device),
      origin_(order == Order::reversed ? (shape[2] - 1) * shape[3] : 0) {
  view_.data = static_cast<std::byte*>(view_.data) + origin_ * element_size(dtype);
}

/// Calls `visit` with each element's offset in a dense copy and in memory, in bytes.
template <class Visit>
void PlacedHeads::for_each_element(Visit visit) const {
  const std::int64_t bytes = element_size(view_.dtype);
  const std::int64_t length = view_.shape[2];
  const std::int64_t size = view_.shape[3];
  const std::int64_t step = view_.strides[3];
  for (std::int64_t row = 0; row < view_.shape[0] * view_.shape[1] * length; ++row) {
    const std::int64_t start = origin_ + row / length / view_.shape[1] * view_.strides[0] +
                               row / length % view_.shape[1] * view_.strides[1] +
                               row % length * view_.strides[2];
    for (std::int64_t i = 0; i < size; ++i)
      visit((row * size + i) * bytes, (start + i * step) * bytes);
  }
}

void PlacedHeads::write(const HostMatrix& values) {
  std::vector<std::uint8_t> bytes = memory_.read();
  for_each_element([&](std::int64_t dense, std::int64_t placed) {
    std::memcpy(&bytes[placed], &values.bytes[dense], element_size(view_.dtype));
  });
  memory_.write(bytes.data());
}

HostMatrix PlacedHeads::read() const {
  HostMatrix values{view_.dtype, view_.shape[0] * view_.shape[1] * view_.shape[2], view_.shape[3]};
  std::vector<std::uint8_t> bytes = memory_.read();
  for_each_element([&](std::int64_t dense, std::int64_t placed) {
    std::memcpy(&values.bytes[dense], &bytes[placed], element_size(view_.dtype));
    std::memset(&bytes[placed], GuardedBuffer::kPoison, element_size(view_.dtype));
  });
  EXPECT_EQ(std::ranges::count(bytes, GuardedBuffer::kPoison), std::ssize(bytes))
      << "written between the elements";
  return values;
}

AttentionCall::AttentionCall(const AttentionCase& test, DType dtype, Device device)
    : host(test.shape, dtype),
      q(dtype, test.shape.of_queries(), device, test.order),
      k(dtype, test.shape.of_keys(), device, test.order),
      v(dtype, test.shape.of_values(), device, test.order),
      out(dtype, test.shape.of_results(), device, test.order),
      options{.causal = test.causal,
              .scale = test.scale,
              .window = test.window,
              .softcap = test.softcap} {
  host.causal = test.causal;
  host.scale = test.scale;
  host.window = test.window;
  host.softcap = test.softcap;
  host.key_lengths = test.key_lengths;
  if (!test.key_lengths.empty()) {
    const DType type = test.key_lengths_dtype;
    options.key_lengths = key_lengths_.emplace(test.shape.batch * element_size(type), device)
                              .view(type, {test.shape.batch});
    write_key_lengths();
  }
  if (test.mask != MaskType::none) make_mask(test, device);
  poison_unused_slots(test.mask != MaskType::none);
  q.write(host.q);
  k.write(host.k);
  v.write(host.v);
}

void AttentionCall::make_mask(const AttentionCase& test, Device device) {
  const Dims& shape = test.mask_shape;
  const DType dtype = test.mask == MaskType::same_as_q ? host.q.dtype : DType::float32;
  const std::int64_t count = ConstTensorView(nullptr, dtype, shape).numel();
  HostMatrix numbers = reference::random_matrix(dtype, 1, count, 2, 4);
  std::vector<double> biases = numbers.row(0);
  std::vector<std::uint8_t> booleans(count);
  for (std::int64_t i = 0; i < count; ++i) {
    if (biases[i] < -0.9 || i / shape[-1] % 5 == 4 || i % shape[-1] % kPoisonedKeyPeriod == 0) {
      biases[i] = -HUGE_VAL;
      write_minus_infinity(dtype, &numbers.bytes[i * element_size(dtype)]);
    } else if (test.mask == MaskType::boolean) {
      biases[i] = 0;
      booleans[i] = 1 + i % 255;
    }
  }
  options.mask = test.mask == MaskType::boolean
                     ? mask_.emplace(booleans, device).view(DType::boolean, shape)
                     : mask_.emplace(numbers.bytes, device).view(dtype, shape);
  host.bias = [biases, shape, sizes = test.shape](std::int64_t row, std::int64_t key) {
    const std::int64_t head = row / sizes.queries;
    return biases[broadcast_index(
        shape, {head / sizes.heads, head % sizes.heads, row % sizes.queries, key})];
  };
}

void AttentionCall::poison_unused_slots(bool has_mask) {
  for (std::int64_t row = 0; row < host.k.rows; ++row) {
    const std::int64_t key = row % host.shape.keys;
    const std::int64_t sequence = row / host.shape.keys / host.shape.kv_heads;
    if ((has_mask && key % kPoisonedKeyPeriod == 0) ||
        (!host.key_lengths.empty() && key >= host.key_lengths[sequence])) {
      poison_row(host.k, row);
      poison_row(host.v, row);
    }
  }
}

void AttentionCall::write_key_lengths() {
  const std::vector<std::int64_t>& wide = host.key_lengths;
  if (options.key_lengths->dtype == DType::int64) return key_lengths_->write(wide.data());
  key_lengths_->write(std::vector<std::int32_t>(wide.begin(), wide.end()).data());
}

std::string AttentionCall::take_mismatches() {
  if (expected_.empty()) expected_ = host.result();
  HostMatrix result = out.read();
  std::string mismatches = reference::find_mismatches(result, expected_);
  std::ranges::fill(result.bytes, std::byte{GuardedBuffer::kPoison});
  out.write(result);
  return mismatches;
}

void AttentionCall::change_inputs(std::uint64_t seed,
                                  const std::vector<std::int64_t>& key_lengths) {
  host.q = reference::random_matrix(host.q.dtype, host.q.rows, host.q.columns, 1, seed);
  q.write(host.q);
  host.key_lengths = key_lengths;
  write_key_lengths();
  expected_.clear();
}

}  // namespace griffin::test
