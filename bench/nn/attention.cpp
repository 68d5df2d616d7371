#include "bench/nn/attention.h"

#include <fmt/core.h>

#include <algorithm>

#include "bench/nn/copy_bandwidth.h"
#include "bench/nn/rivals.h"
#include "core/fail.h"
#include "griffin/nn/attention.h"
#include "testing/attention.h"

namespace griffin::bench {
namespace {

using reference::HostMatrix;

struct AttentionCase {
  reference::AttentionShape shape;
  Timing timing;
};

using Cases = std::span<const AttentionCase>;

constexpr AttentionCase kGpuPrompts[] = {{{4, 16, 16, 4096, 4096, 128}, power_bound(10)},
                                         {{16, 12, 12, 1024, 1024, 64}, power_bound(50)}};
constexpr AttentionCase kCpuPrompts[] = {{{1, 12, 12, 1024, 1024, 64}, {.rounds = 9}},
                                         {{1, 32, 8, 512, 512, 128}, {.rounds = 9}}};

// Llama-3-8B's layer. The caches are several times any processor's own.
constexpr AttentionCase kGpuDecoding{{8, 32, 8, 1, 8192, 128}, {Clock::graph, 15, 50}};
constexpr AttentionCase kCpuDecoding{{4, 32, 8, 1, 8192, 128}, {.rounds = 9}};

DType dtype_for(Device device) { return device.is_cpu() ? DType::float32 : DType::bfloat16; }

/// Random operands on a device.
class AttentionOperands {
 public:
  AttentionOperands(const reference::AttentionShape& shape, Device device)
      : host_(shape, dtype_for(device)),
        q_(upload(host_.q, device)),
        k_(upload(host_.k, device)),
        v_(upload(host_.v, device)),
        out_(q_.size(), device),
        workspace_(nn::attention_workspace_size(shape.batch, shape.heads, shape.queries,
                                                shape.head_dim, dtype_for(device), device),
                   device) {}

  /// Times the call and checks its result. When decoding, the record has no rate yet.
  Record measure(const std::string& benchmark, bool causal, const Timing& timing) {
    const auto [batch, heads, kv_heads, queries, keys, head_dim, value_dim] = host_.shape;
    const DType dtype = host_.q.dtype;
    host_.causal = causal;
    const Work work = [&](StreamView stream) {
      nn::attention(q_.view(dtype, host_.shape.of_queries()), k_.view(dtype, host_.shape.of_keys()),
                    v_.view(dtype, host_.shape.of_keys()),
                    out_.view(dtype, host_.shape.of_queries()), {.causal = causal}, workspace_,
                    stream);
    };
    HostMatrix result{dtype, host_.q.rows, head_dim};
    std::ranges::fill(result.bytes, std::byte{0xff});
    copy_now(result.view(), out_.view(dtype, result.view().shape));
    Record record{
        .benchmark = benchmark,
        .detail = fmt::format("{} x {}/{} heads x {} keys x {}{}, {}", batch, heads, kv_heads, keys,
                              head_dim, causal ? ", causal" : "", to_string(dtype)),
        .size = batch * queries,
        // Two products. As is the custom, a causal call counts half of them.
        .operations =
            static_cast<double>((causal ? 2 : 4) * batch * heads * queries * keys * head_dim),
        .bytes = static_cast<double>(q_.size() + k_.size() + v_.size() + out_.size())};
    if (queries > 1) {
      race(out_.device(), work, std::nullopt, timing, record);
    } else {
      const auto [measured, ceiling] = measure_beside_copy(out_.device(), work, timing);
      record.measured = measured;
      record.ceilings = {ceiling};
    }
    copy_now(out_.view(dtype, result.view().shape), result.view());
    record.verified = verify(benchmark, result);
    return record;
  }

 private:
  static void copy_now(const ConstTensorView& source, const TensorView& destination) {
    copy(source, destination);
    synchronize(source.device.is_cpu() ? destination.device : source.device);
  }

  static Buffer upload(const HostMatrix& matrix, Device device) {
    Buffer memory(std::ssize(matrix.bytes), device);
    copy_now(matrix.view(), memory.view(matrix.dtype, matrix.view().shape));
    return memory;
  }

  /// Rows from end to end of the first, a middle and the last KV head.
  [[nodiscard]] std::string verify(const std::string& benchmark, const HostMatrix& result) const {
    constexpr std::int64_t kRowsPerHead = 12;
    const std::int64_t key_heads = host_.shape.batch * host_.shape.kv_heads;
    const std::int64_t head_rows = result.rows / key_heads;
    const std::int64_t count = std::min(kRowsPerHead, head_rows);
    std::vector<std::int64_t> rows;
    for (const std::int64_t head : {std::int64_t{0}, key_heads / 2, key_heads - 1}) {
      for (std::int64_t i = 0; i < count; ++i) {
        rows.push_back(head * head_rows + i * (head_rows - 1) / (count - 1));
      }
    }
    const std::string mismatches = reference::find_mismatches(result, host_.result(rows), rows);
    if (!mismatches.empty()) core::fail("bench", "{} is wrong: {}", benchmark, mismatches);
    return fmt::format("{} rows against float64", rows.size());
  }

  reference::Attention host_;
  Buffer q_;
  Buffer k_;
  Buffer v_;
  Buffer out_;
  Buffer workspace_;
};

}  // namespace

void run_attention(Device device, const Report& report) {
  for (const auto& [shape, timing] : device.is_cpu() ? Cases(kCpuPrompts) : Cases(kGpuPrompts)) {
    AttentionOperands operands(shape, device);
    for (const bool causal : {false, true}) report(operands.measure("attention", causal, timing));
  }
}

void run_decoding_attention(Device device, const Report& report) {
  const auto& [shape, timing] = device.is_cpu() ? kCpuDecoding : kGpuDecoding;
  const std::int64_t cache_bytes = 2 * shape.batch * shape.kv_heads * shape.keys * shape.head_dim *
                                   element_size(dtype_for(device));
  Record record = AttentionOperands(shape, device).measure("decoding_attention", false, timing);
  record.unit = "GB/s";
  record.rate = static_cast<double>(cache_bytes) / record.seconds() / 1e9;
  report(record);
}

}  // namespace griffin::bench
