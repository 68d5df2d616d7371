// `linear` with quantised weights on a GPU, in turns with the same weights in bfloat16.
#include <fmt/core.h>

#include <cmath>

#include "bench/benchmark.h"
#include "bench/nn/checked_output.h"
#include "bench/nn/copy_bandwidth.h"
#include "bench/nn/rivals.h"
#include "griffin/nn/dense.h"

namespace griffin::bench {
namespace {

/// The gate and up of Llama-3.1-8B, together.
constexpr std::int64_t kInFeatures = 4096;
constexpr std::int64_t kOutFeatures = 28672;

/// Calls take these in turn, so that even with 4 bits they read five times what L2 holds.
constexpr int kWeightCopies = 4;

class RotatingWeight {
 public:
  explicit RotatingWeight(const std::function<nn::PackedWeight()>& make) {
    for (int i = 0; i < kWeightCopies; ++i) copies_.push_back(make());
  }

  [[nodiscard]] const nn::PackedWeight& next() { return copies_[turn_++ % kWeightCopies]; }

 private:
  std::vector<nn::PackedWeight> copies_;
  std::size_t turn_ = 0;
};

/// `expanded` holds the values of `weight`, in bfloat16.
Record measure_quantized(std::int64_t tokens, RotatingWeight& weight, RotatingWeight& plain,
                         const reference::HostMatrix& expanded, Device device) {
  const nn::Quantization format = weight.next().quantization().value_or(nn::Quantization{});
  const bool is_decoding = tokens <= 16;
  const auto input = reference::random_matrix(expanded.dtype, tokens, kInFeatures, 1, 1);
  const Buffer x = bench::upload({input}, device);
  const double unit =
      format.fp8_activations && !is_decoding ? 0x1p-4 : reference::rounding_unit(expanded.dtype);
  const auto layer = [&](CheckedOutput::Rows rows) {
    for (reference::Row& row : rows) {
      for (reference::Value& value : row) value.tolerance = unit * std::abs(value.exact);
    }
    return reference::linear(rows, expanded);
  };
  CheckedOutput out(input, layer, device);
  Buffer workspace(x.size(), device);
  const auto work_with = [&](RotatingWeight& rotating) -> Work {
    return [&](StreamView stream) {
      nn::linear(x.view(input.dtype, {tokens, kInFeatures}), rotating.next(), std::nullopt,
                 out.view(), {}, workspace, stream);
    };
  };

  Record record{.benchmark = "quantized_linear",
                .detail = fmt::format("{} tokens, {} x {}, bfloat16, {}", tokens, kInFeatures,
                                      kOutFeatures, to_string(format.scheme)),
                .size = tokens,
                .operations = 2 * static_cast<double>(tokens * kInFeatures * kOutFeatures),
                .bytes = static_cast<double>(weight.next().size())};
  const Timing timing = tokens <= 64
                            ? Timing{.clock = Clock::graph, .rounds = 9, .calls_per_round = 100}
                            : power_bound(8);
  race(device, work_with(weight),
       Contender{"Griffin in bfloat16", work_with(plain), record.operations}, timing, record);
  if (is_decoding) {
    const double gigabytes = record.bytes / 1e9;
    record.peers[0].rate *= gigabytes / record.seconds() / record.rate;
    record.rate = gigabytes / record.seconds();
    record.unit = "GB/s";
    record.ceilings = {{"copy bandwidth", copy_bandwidth(device) / 1e9}};
  } else if (format.fp8_activations) {
    record.ceilings.clear();  // It is that of bfloat16.
  }
  out.verify(record.benchmark, "Griffin", work_with(weight));
  record.verified = out.verified();
  return record;
}

void run_quantized_linear(Device device, const Report& report) {
  if (device.is_cpu()) return;
  reference::HostMatrix values =
      reference::random_weight(DType::bfloat16, kOutFeatures, kInFeatures, 2);
  const Buffer original = bench::upload({values}, device);
  const ConstTensorView given = original.view(values.dtype, values.view().shape);
  RotatingWeight plain([&] { return nn::PackedWeight(given); });
  for (const nn::Scheme scheme : {nn::Scheme::int4, nn::Scheme::int8, nn::Scheme::fp8}) {
    const nn::QuantizeOptions options{.scheme = scheme,
                                      .fp8_activations = scheme == nn::Scheme::fp8};
    RotatingWeight weight([&] { return nn::PackedWeight::quantize(given, options); });
    Buffer expanded(original.size(), device);
    nn::dequantize(weight.next(), expanded.view(given.dtype, given.shape));
    copy(expanded.view(given.dtype, given.shape), values.view());
    synchronize(device);
    for (const std::int64_t tokens : {1, 16, 64, 4096})
      report(measure_quantized(tokens, weight, plain, values, device));
  }
}

}  // namespace

Benchmark quantized_linear_benchmark() {
  return {"quantized_linear", "linear with int4, int8 and fp8 weights on a GPU, beside bfloat16",
          run_quantized_linear};
}

}  // namespace griffin::bench
