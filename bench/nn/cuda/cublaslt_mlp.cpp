#include <algorithm>
#include <map>
#include <memory>

#include "bench/nn/rivals.h"
#include "core/cuda/runtime.h"
#include "nn/dense/cuda/cublaslt.h"
#include "nn/dense/cuda/gemv.h"
#include "nn/elementwise/jobs.h"

namespace griffin::bench {
namespace {

constexpr std::string_view kOperation = "bench";
constexpr int kCandidates = 16;
constexpr std::size_t kFinalists = 3;

std::vector<Work> fastest_first(Device device, const std::vector<Work>& works,
                                const Timing& timing) {
  const std::vector<double> seconds = time_in_turns(device, works, timing);
  std::multimap<double, Work> by_time;
  for (std::size_t i = 0; i < works.size(); ++i) by_time.emplace(seconds[i], works[i]);
  std::vector<Work> sorted;
  for (const auto& [time, work] : by_time) sorted.push_back(work);
  return sorted;
}

}  // namespace

Work cublaslt_product(const nn::Gemm& gemm) {
  const Device device = gemm.device;
  const core::cuda::DeviceScope scope(kOperation, device);
  const auto workspace = std::make_shared<Buffer>(nn::cuda::kCublasWorkspace, device);
  const auto product = std::make_shared<nn::cuda::CublasProduct>(gemm);
  std::vector<Work> candidates;
  for (const cublasLtMatmulAlgo_t& algorithm :
       product->algorithms(kCandidates, nn::cuda::SplitKReduction::any)) {
    candidates.emplace_back([=](StreamView stream) {
      const core::cuda::DeviceScope current(kOperation, device);
      product->run(algorithm, workspace->data(), stream);
    });
  }
  candidates =
      fastest_first(device, candidates, {.clock = Clock::graph, .rounds = 7, .calls_per_round = 4});
  if (gemm.input.rows <= nn::cuda::kLargestGemvM) return candidates.front();
  // Short turns miss what an algorithm costs in power.
  candidates.resize(std::min(candidates.size(), kFinalists));
  return fastest_first(device, candidates, power_bound(20, 1)).front();
}

Contender cublaslt_mlp(MlpCase& mlp) {
  const auto [tokens, hidden, intermediate, dtype] = mlp.shape();
  const Device device = mlp.device();
  const auto memory =
      std::make_shared<Buffer>(3 * tokens * intermediate * element_size(dtype), device);
  const nn::Matrix sums{memory->data(), dtype, tokens, 2 * intermediate};
  const nn::Matrix activations{sums.at(tokens, 0), dtype, tokens, intermediate};
  const Work activate = [=](StreamView stream) {
    const core::cuda::DeviceScope scope(kOperation, memory->device());
    const nn::elementwise::Map product{
        nn::elementwise::Function::silu_mul,
        sums.as_const().part({0, sums.rows}, {0, activations.columns}),
        sums.as_const().part({0, sums.rows}, {activations.columns, sums.columns}), activations};
    run_on_gpu(kOperation, product, stream);
  };
  const Work gate_and_up = cublaslt_product(
      {kOperation, device, as_matrix(mlp.x()), {as_matrix(mlp.gate_and_up())}, sums});
  activate({});  // So that the second product is timed on real data too.
  const Work down = cublaslt_product(
      {kOperation, device, activations.as_const(), {as_matrix(mlp.down())}, as_matrix(mlp.out())});
  const auto work = [=](StreamView stream) {
    gate_and_up(stream);
    activate(stream);
    down(stream);
  };
  return {"cuBLASLt", work, mlp.shape().operations()};
}

}  // namespace griffin::bench
