#include <algorithm>
#include <memory>

#include "bench/nn/rivals.h"
#include "core/cuda/runtime.h"
#include "nn/cuda/backend.h"
#include "nn/cuda/cublaslt.h"

namespace griffin::bench {
namespace {

using nn::cuda::CublasProduct;

constexpr std::string_view kOperation = "bench";
constexpr int kCandidates = 16;

template <class Void>
nn::BasicMatrix<Void> as_matrix(const BasicTensorView<Void>& view) {
  return {view.data, view.dtype, view.shape[0], view.shape[1]};
}

class CublasMlp {
 public:
  explicit CublasMlp(MlpCase& mlp)
      : workspace_(nn::cuda::kCublasWorkspace, mlp.device()),
        memory_(3 * mlp.shape().tokens * mlp.shape().intermediate * element_size(mlp.shape().dtype),
                mlp.device()),
        sums_{memory_.data(), mlp.shape().dtype, mlp.shape().tokens, 2 * mlp.shape().intermediate},
        activations_{sums_.at(sums_.rows, 0), sums_.dtype, sums_.rows, sums_.columns / 2},
        gate_and_up_(kOperation, as_matrix(mlp.x()), as_matrix(mlp.gate_and_up()), sums_),
        down_(kOperation, activations_.as_const(), as_matrix(mlp.down()), as_matrix(mlp.out())) {
    gate_and_up_algorithm_ = fastest_algorithm(gate_and_up_);
    activate({});  // So that the second product is timed on real data too.
    down_algorithm_ = fastest_algorithm(down_);
  }

  void run(StreamView stream) {
    const core::cuda::DeviceScope scope(kOperation, memory_.device());
    gate_and_up_.run(gate_and_up_algorithm_, workspace_.data(), stream);
    activate(stream);
    down_.run(down_algorithm_, workspace_.data(), stream);
  }

 private:
  void activate(StreamView stream) const {
    const nn::ConstMatrix sums = sums_.as_const();
    nn::cuda::silu_mul(kOperation, sums.part({0, sums.rows}, {0, activations_.columns}),
                       sums.part({0, sums.rows}, {activations_.columns, sums.columns}),
                       activations_, stream);
  }

  cublasLtMatmulAlgo_t fastest_algorithm(const CublasProduct& product) {
    const auto algorithms = product.algorithms(kCandidates, nn::cuda::PartialSums::any);
    std::vector<Work> candidates;
    candidates.reserve(algorithms.size());
    for (const cublasLtMatmulAlgo_t& algorithm : algorithms) {
      candidates.emplace_back(
          [&](StreamView stream) { product.run(algorithm, workspace_.data(), stream); });
    }
    const std::vector<double> seconds = time_in_turns(
        memory_.device(), candidates, {.clock = Clock::graph, .rounds = 7, .calls_per_round = 4});
    return algorithms[std::ranges::min_element(seconds) - seconds.begin()];
  }

  Buffer workspace_;
  Buffer memory_;
  nn::Matrix sums_;
  nn::Matrix activations_;
  CublasProduct gate_and_up_;
  CublasProduct down_;
  cublasLtMatmulAlgo_t gate_and_up_algorithm_{};
  cublasLtMatmulAlgo_t down_algorithm_{};
};

}  // namespace

Contender cublaslt_mlp(MlpCase& mlp) {
  const core::cuda::DeviceScope scope(kOperation, mlp.device());
  const auto peer = std::make_shared<CublasMlp>(mlp);
  return {"cuBLASLt", [peer](StreamView stream) { peer->run(stream); }, mlp.shape().operations()};
}

}  // namespace griffin::bench
