#include "griffin/nn/elementwise.h"

#include <fmt/core.h>

#include <numeric>

#include "bench/nn/row_case.h"

namespace griffin::bench {
namespace {

namespace exact = reference::row;

constexpr std::int64_t kColumns = 4096;

// The heads of Llama-3-8B.
constexpr std::int64_t kHeads = 32;
constexpr std::int64_t kLength = 4096;
constexpr std::int64_t kHeadSize = 128;

/// The operands of most cases.
struct MapOperands {
  DType dtype;
  Device device;
  std::int64_t count;
  std::int64_t columns = kColumns;
  std::int64_t rows = count / columns;
  LargeMatrix x = LargeMatrix::random(dtype, rows, columns, device, 1);
  LargeMatrix out{dtype, rows, columns, device};
};

template <class T>
Buffer upload(const std::vector<T>& values, DType dtype, Device device) {
  Buffer buffer(std::ssize(values) * element_size(dtype), device);
  copy({values.data(), dtype, {std::ssize(values)}}, buffer.view(dtype, {std::ssize(values)}));
  synchronize(device);
  return buffer;
}

std::string describe_heads(const Dims& shape, DType dtype) {
  return fmt::format("{} x {} x {} x {}, {}", shape[0], shape[1], shape[2], shape[3],
                     to_string(dtype));
}

void run_silu(DType dtype, Device device, const Report& report) {
  const MapOperands the{dtype, device, element_count(device, 28)};
  report(measure_rows({"silu", describe(the.x), 2 * the.count, dtype,
                       [&](StreamView stream) { nn::silu(the.x.view(), the.out.view(), stream); },
                       the.out,
                       [&](std::int64_t row) { return exact::silu(the.x.row(row), dtype); }}));
}

void run_gelu(DType dtype, Device device, const Report& report) {
  const MapOperands the{dtype, device, element_count(device, 28)};
  for (const bool tanh : {false, true}) {
    const nn::GeluOptions options{tanh ? nn::GeluApproximation::tanh : nn::GeluApproximation::none};
    report(measure_rows(
        {"gelu", describe(the.x, tanh ? "tanh" : "erf"), 2 * the.count, dtype,
         [&](StreamView stream) { nn::gelu(the.x.view(), the.out.view(), options, stream); },
         the.out,
         [&](std::int64_t row) {
           return (tanh ? exact::gelu_tanh : exact::gelu)(the.x.row(row), dtype);
         }}));
  }
}

void run_add(DType dtype, Device device, const Report& report) {
  const MapOperands the{dtype, device, element_count(device, 27)};
  const auto y = LargeMatrix::random(dtype, the.rows, kColumns, device, 2);
  report(measure_rows(
      {"add", describe(the.x), 3 * the.count, dtype,
       [&](StreamView stream) { nn::add(the.x.view(), y.view(), the.out.view(), stream); }, the.out,
       [&](std::int64_t row) { return exact::add(the.x.row(row), y.row(row), dtype); }}));
}

void run_add_bias(DType dtype, Device device, const Report& report) {
  const MapOperands the{dtype, device, element_count(device, 27)};
  const auto bias = LargeMatrix::random(dtype, 1, kColumns, device, 2);
  const auto work = [&](StreamView stream) {
    nn::add_bias(the.x.view(), bias.view({kColumns}), the.out.view(), stream);
  };
  report(measure_rows(
      {"add_bias", describe(the.x), 2 * the.count, dtype, work, the.out,
       [&](std::int64_t row) { return exact::add(the.x.row(row), bias.row(0), dtype); }}));
}

void run_silu_mul(DType dtype, Device device, const Report& report) {
  const MapOperands the{dtype, device, element_count(device, 27)};
  const auto up = LargeMatrix::random(dtype, the.rows, kColumns, device, 2);
  report(measure_rows(
      {"silu_mul", describe(the.x), 3 * the.count, dtype,
       [&](StreamView stream) { nn::silu_mul(the.x.view(), up.view(), the.out.view(), stream); },
       the.out,
       [&](std::int64_t row) { return exact::silu_mul(the.x.row(row), up.row(row), dtype); }}));
}

/// Every row is looked up once, in a scattered order, so that no cache helps.
void run_embedding(DType dtype, Device device, const Report& report) {
  constexpr std::int64_t kOddStep = 7919;
  const MapOperands the{dtype, device, element_count(device, 27)};
  std::vector<std::int64_t> order(the.rows);
  for (std::int64_t i = 0; i < the.rows; ++i) order[i] = i * kOddStep % the.rows;
  const Buffer ids = upload(order, DType::int64, device);
  const auto work = [&](StreamView stream) {
    nn::embedding(ids.view(DType::int64, {the.rows}), the.x.view(), the.out.view(), stream);
  };
  report(measure_rows({"embedding", describe(the.x), 2 * the.count, dtype, work, the.out,
                       [&](std::int64_t row) { return exact::copied(the.x.row(order[row])); }}));
}

void run_rope(DType dtype, Device device, const Report& report) {
  const MapOperands the{dtype, device, element_count(device, 27), kHeadSize};
  const Dims shape{the.rows / kHeads / kLength, kHeads, kLength, kHeadSize};
  std::vector<std::int32_t> tokens(kLength);
  std::iota(tokens.begin(), tokens.end(), 0);
  const Buffer memory = upload(tokens, DType::int32, device);
  const ConstTensorView positions(memory.data(), DType::int32, {shape[0], kLength}, {0, 1}, device);
  const std::vector<float> values = nn::rope_frequencies(kHeadSize);
  const Buffer frequencies = upload(values, DType::float32, device);
  const auto work = [&](StreamView stream) {
    nn::rope(the.x.view(shape), positions, frequencies.view(DType::float32, {kHeadSize / 2}),
             the.out.view(shape), stream);
  };
  report(measure_rows({"rope", describe_heads(shape, dtype), 2 * the.count, dtype, work, the.out,
                       [&](std::int64_t row) {
                         return exact::rope(the.x.row(row), row % kLength, values, dtype);
                       }}));
}

/// A prefill that fills the caches. Keys are the first half of the rows, and values the second.
void run_append_kv(DType dtype, Device device, const Report& report) {
  const MapOperands the{dtype, device, element_count(device, 27), kHeadSize};
  const std::int64_t half = the.rows / 2;
  const Dims shape{half / kHeads / kLength, kHeads, kLength, kHeadSize};
  const Buffer positions = upload(std::vector<std::int32_t>(shape[0]), DType::int32, device);
  const auto work = [&](StreamView stream) {
    nn::append_kv(the.x.view(shape), the.x.view(shape, half),
                  positions.view(DType::int32, {shape[0]}), the.out.view(shape),
                  the.out.view(shape, half), stream);
  };
  report(measure_rows({"append_kv", describe_heads(shape, dtype), 2 * the.count, dtype, work,
                       the.out, [&](std::int64_t row) { return exact::copied(the.x.row(row)); }}));
}

}  // namespace

std::vector<Benchmark> elementwise_benchmarks() {
  return {in_each_type("silu", "SiLU", run_silu),
          in_each_type("gelu", "GELU, in both forms", run_gelu),
          in_each_type("add", "The sum of two tensors", run_add),
          in_each_type("add_bias", "Adding one row to all", run_add_bias),
          in_each_type("silu_mul", "SiLU of one tensor times another", run_silu_mul),
          in_each_type("embedding", "Looking up rows", run_embedding),
          in_each_type("rope", "Rotary position embedding", run_rope),
          in_each_type("append_kv", "Appending to a KV cache", run_append_kv)};
}

}  // namespace griffin::bench
