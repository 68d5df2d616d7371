#include <fmt/core.h>

#include <memory>

#include "bench/benchmark.h"
#include "bench/nn/attention.h"
#include "bench/nn/copy_bandwidth.h"
#include "bench/nn/rivals.h"
#include "bench/nn/swiglu_demo.h"
#include "core/gpu.h"
#include "griffin/nn.h"
#include "nn/dense/cuda/gemv.h"

namespace griffin::bench {
namespace {

struct SwigluCase {
  MlpShape shape;
  Timing timing;
  bool packed = true;
};

// The layers of SmolLM2-135M and Llama-3-8B.
constexpr MlpShape kSmallPrompt{512, 576, 1536, DType::float32};
constexpr Timing kCpuTiming{.rounds = 15, .calls_per_round = 4};

constexpr SwigluCase kCpuCases[] = {
    {kSmallPrompt, kCpuTiming},
    {kSmallPrompt, kCpuTiming, false},
    {{1, 576, 1536, DType::float32}, {.rounds = 15, .calls_per_round = 100}},
    {{1, 576, 1536, DType::float32}, {.rounds = 15, .calls_per_round = 100}, false}};
constexpr SwigluCase kGpuCases[] = {
    {{4096, 4096, 14336, DType::bfloat16}, power_bound(10), false},
    {{512, 4096, 14336, DType::bfloat16}, power_bound(60), false},
    {{8192, 576, 1536, DType::bfloat16}, power_bound(100), false},
    {{16, 4096, 14336, DType::bfloat16}, {Clock::graph, 15, 60}},
    {{16, 4096, 14336, DType::bfloat16}, {Clock::graph, 15, 60}, false},
    {{1, 4096, 14336, DType::bfloat16}, {Clock::graph, 15, 60}},
    {{1, 4096, 14336, DType::bfloat16}, {Clock::graph, 15, 60}, false},
    {{1, 576, 1536, DType::bfloat16}, {Clock::graph, 15, 100}, false}};

constexpr SwigluCase kCpuDemo{kSmallPrompt, {.rounds = 9}};
constexpr SwigluCase kGpuDemo{{4096, 2048, 8192, DType::bfloat16}, {Clock::graph, 9, 10}, false};

Contender griffin_mlp(MlpCase& mlp, bool packed) {
  const auto [tokens, hidden, intermediate, dtype] = mlp.shape();
  const auto workspace = std::make_shared<Buffer>(
      nn::swiglu_mlp_workspace_size(tokens, hidden, intermediate, dtype, mlp.device()),
      mlp.device());
  const auto with = [&](const auto& gate, const auto& up, const auto& down) -> Work {
    return [=, x = mlp.x(), out = mlp.out()](StreamView stream) {
      nn::swiglu_mlp(x, gate, up, down, out, *workspace, stream);
    };
  };
  return {"Griffin",
          packed ? with(nn::PackedWeight(mlp.gate()), nn::PackedWeight(mlp.up()),
                        nn::PackedWeight(mlp.down()))
                 : with(mlp.gate(), mlp.up(), mlp.down()),
          mlp.shape().operations()};
}

std::optional<Contender> find_peer(MlpCase& mlp) {
  if constexpr (core::kCudaBuilt) {
    if (mlp.device().is_cuda()) return cublaslt_mlp(mlp);
  }
  return openblas_mlp(mlp);
}

std::string describe(const SwigluCase& test, Device device) {
  const auto [tokens, hidden, intermediate, dtype] = test.shape;
  const std::string sizes =
      fmt::format("{} tokens, {} x {}, {}", tokens, hidden, intermediate, to_string(dtype));
  if (test.packed) return sizes + ", packed";
  return device.is_cpu() ? sizes + ", unpacked" : sizes;
}

Record measure(const SwigluCase& test, Device device, bool with_peer) {
  MlpCase mlp(test.shape, device);
  const Contender ours = griffin_mlp(mlp, test.packed);
  const std::optional<Contender> peer = with_peer ? find_peer(mlp) : std::nullopt;
  Record record{.benchmark = "swiglu_mlp",
                .detail = describe(test, device),
                .size = test.shape.tokens,
                .operations = ours.operations,
                .bytes = test.shape.bytes(3),
                .verified = mlp.verified()};
  race(device, ours.work, peer, test.timing, record);
  mlp.verify(ours.name, ours.work);
  if (peer) mlp.verify(peer->name, peer->work);
  if (device.is_cuda() && test.shape.tokens <= nn::cuda::kLargestGemvM) {
    // Each weight is read once, for two operations a token.
    const double per_byte = 2.0 * static_cast<double>(test.shape.tokens) /
                            static_cast<double>(element_size(test.shape.dtype));
    record.ceilings = {{"weights at copy bandwidth", per_byte * copy_bandwidth(device) / 1e12}};
  }
  return record;
}

void run_swiglu_mlp(Device device, const Report& report) {
  using Cases = std::span<const SwigluCase>;
  for (const SwigluCase& test : device.is_cpu() ? Cases(kCpuCases) : Cases(kGpuCases)) {
    report(measure(test, device, true));
  }
}

}  // namespace

Record swiglu_mlp_demo(Device device) {
  return measure(device.is_cpu() ? kCpuDemo : kGpuDemo, device, false);
}

std::vector<Benchmark> nn_benchmarks() {
  return {{"swiglu_mlp", "The fused SwiGLU MLP, beside cuBLASLt or OpenBLAS", run_swiglu_mlp},
          {"attention", "Attention over a prompt, causal and not", run_attention},
          {"decoding_attention", "One query a head over a long cache, beside a copy",
           run_decoding_attention}};
}

}  // namespace griffin::bench
