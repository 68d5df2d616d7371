#include "bench/nn/shapes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "bench/nn/cuda/drawn_attention.h"
#include "bench/nn/cuda/drawn_layers.h"
#include "core/cuda/runtime.h"
#include "griffin/nn/dense.h"
#include "nn/dense/cuda/backend.h"
#include "nn/dense/cuda/hopper/gemm.h"
#include "nn/elementwise/jobs.h"

namespace griffin::bench {
namespace {

using nn::Epilogue;

constexpr std::string_view kOperation = "bench";
constexpr int kRounds = 7;
constexpr std::size_t kWorstShown = 3;

/// cuBLASLt may add its splits in bfloat16, and its GELU is rough.
constexpr double kPeerSlack = 1.0 / 32;

/// The geometric mean of several outcomes, or one.
Record record_of(std::string_view benchmark, std::string detail, std::string_view peer,
                 std::span<const Outcome> outcomes) {
  const auto mean = [&](double Outcome::*field) {
    double sum = 0;
    for (const Outcome& outcome : outcomes) sum += std::log(outcome.*field);
    return std::exp(sum / static_cast<double>(outcomes.size()));
  };
  const double operations = mean(&Outcome::operations);
  const double seconds = mean(&Outcome::ours);
  return {.benchmark = std::string(benchmark),
          .detail = std::move(detail),
          .size = outcomes.size() == 1 ? outcomes[0].rows : 0,
          .unit = "TFLOP/s",
          .measured = {summarize({seconds})},
          .rate = operations / seconds / 1e12,
          .peers = {{std::string(peer), operations / mean(&Outcome::peer) / 1e12, true}},
          .operations = operations,
          .verified = "sampled elements of every result against float64"};
}

void report_outcomes(std::string_view benchmark, std::string_view name, std::string_view peer,
                     std::vector<Outcome> outcomes, const Report& report) {
  if (outcomes.empty()) return;
  std::ranges::sort(outcomes, {}, &Outcome::ratio);
  const auto lost =
      std::ranges::count_if(outcomes, [](const Outcome& one) { return one.ratio() < 1; });
  Record all =
      record_of(benchmark, fmt::format("{}, geometric mean of {} cases", name, outcomes.size()),
                peer, outcomes);
  all.settings = fmt::format("seed {}, {}% lost", draw().seed, 100 * lost / std::ssize(outcomes));
  report(all);
  for (std::size_t i = 0; i < std::min(kWorstShown, outcomes.size()); ++i) {
    Record one = record_of(benchmark, fmt::format("{}, {}", name, outcomes[i].detail), peer,
                           {&outcomes[i], 1});
    one.settings = "among the worst";
    report(one);
  }
}

/// Of a layer with that many weights, and as yet with no times.
Outcome outcome_for(const nn::GemmShape& shape, int weights) {
  return {.detail = fmt::format("{} tokens, {} x {}", shape.m, shape.k, shape.n),
          .rows = shape.m,
          .operations = 2.0 * weights * static_cast<double>(shape.m * shape.n * shape.k)};
}

template <class Void>
BasicTensorView<Void> view_of(const nn::BasicMatrix<Void>& matrix, Device device) {
  return {matrix.data, matrix.dtype, {matrix.rows, matrix.columns}, device};
}

Layer layer_of(OperandPool& pool, const nn::GemmShape& shape, const nn::hopper::Choice& choice) {
  return
      [=, &pool, processors = device_info(pool.device()).processors](int turn, StreamView stream) {
        const core::cuda::DeviceScope scope(kOperation, pool.device());
        nn::hopper::run_choice(pool.product(shape, turn), choice, processors, stream);
      };
}

/// `products` are those of turn 0.
Outcome race(OperandPool& pool, const Layer& ours, const Layer& peer,
             const std::vector<nn::Gemm>& products, const Layer& own_kernel = {}) {
  const nn::GemmShape shape = products.front().shape();
  std::vector<Layer> layers{ours, peer};
  pool.verify("Griffin", ours, products);
  pool.verify("cuBLASLt", peer, products, kPeerSlack);
  if (own_kernel) pool.verify("Griffin's own kernel", layers.emplace_back(own_kernel), products);
  const std::vector<double> seconds = pool.time(layers, shape, kRounds);
  Outcome outcome =
      outcome_for(shape, weight_count(shape.epilogue) + static_cast<int>(products.size()) - 1);
  outcome.ours = seconds[0];
  outcome.peer = seconds[1];
  if (own_kernel) outcome.own_kernel = seconds[2];
  return outcome;
}

Outcome race_linear(OperandPool& pool, const nn::GemmShape& shape) {
  const Device device = pool.device();
  const auto product = [&](int turn) { return pool.product(shape, turn); };
  const Layer ours = [&](int turn, StreamView stream) {
    const nn::Gemm gemm = product(turn);
    nn::linear(view_of(gemm.input, device), view_of(gemm.weight.matrix, device), std::nullopt,
               view_of(gemm.out, device), {}, pool.workspace(), stream);
  };
  const auto candidates = nn::cuda::hopper_candidates(product(0));
  return race(pool, ours, cublaslt_layer(pool, product), {product(0)},
              candidates.empty() ? Layer{} : layer_of(pool, shape, candidates.front().choice));
}

/// One product for the gate and the weight, and one fused pass over its sums.
Layer cublaslt_swiglu(OperandPool& pool, const nn::GemmShape& shape) {
  const nn::Matrix sums = pool.sums(shape);
  const Layer product = cublaslt_layer(pool, [&pool, shape, sums](int turn) {
    const nn::Gemm gated = pool.mlp(shape, turn).first;
    nn::Gemm both{kOperation, gated.device, gated.input, gated.gate, sums};
    both.weight.matrix.rows *= 2;
    return both;
  });
  const auto half = [&](int index) {
    return sums.as_const().part({0, shape.m}, {index * shape.n, (index + 1) * shape.n});
  };
  const nn::elementwise::Map activate{nn::elementwise::Function::silu_mul, half(0), half(1),
                                      pool.mlp(shape, 0).first.out};
  return [=, device = pool.device()](int turn, StreamView stream) {
    product(turn, stream);
    const core::cuda::DeviceScope scope(kOperation, device);
    run_on_gpu(kOperation, activate, stream);
  };
}

Outcome race_mlp(OperandPool& pool, const nn::GemmShape& shape) {
  const Device device = pool.device();
  const bool is_gated = shape.epilogue == Epilogue::swiglu;
  const Layer ours = [&](int turn, StreamView stream) {
    const auto [up, down] = pool.mlp(shape, turn);
    const ConstTensorView x = view_of(up.input, device);
    const ConstTensorView first = view_of(up.weight.matrix, device);
    const ConstTensorView second = view_of(down.weight.matrix, device);
    if (is_gated) {
      return nn::swiglu_mlp(x, view_of(up.gate.matrix, device), first, second,
                            view_of(down.out, device), pool.workspace(), stream);
    }
    nn::ffn(x, first, ConstTensorView(up.bias, x.dtype, {shape.n}, device), second,
            ConstTensorView(down.bias, x.dtype, {shape.k}, device), view_of(down.out, device),
            {.approximate = nn::GeluApproximation::tanh}, pool.workspace(), stream);
  };
  const Layer first =
      is_gated ? cublaslt_swiglu(pool, shape)
               : cublaslt_layer(pool, [&](int turn) { return pool.mlp(shape, turn).first; });
  ours(0, {});  // So that the second product is chosen on real activations.
  const Layer second = cublaslt_layer(pool, [&](int turn) { return pool.mlp(shape, turn).second; });
  const Layer peer = [&](int turn, StreamView stream) {
    first(turn, stream);
    second(turn, stream);
  };
  const auto [up, down] = pool.mlp(shape, 0);
  return race(pool, ours, peer, {up, down});
}

/// Every candidate is timed once. The fastest few then race the choice afresh, so that the best is
/// not merely the luckiest.
Outcome sweep(OperandPool& pool, const nn::GemmShape& shape,
              const std::vector<nn::hopper::Candidate>& candidates) {
  constexpr std::size_t kFinalists = 4;
  std::multimap<double, Layer> by_time;
  for (const nn::hopper::Candidate& candidate : candidates) {
    const Layer layer = layer_of(pool, shape, candidate.choice);
    by_time.emplace(pool.time({layer}, shape, 1).front(), layer);
  }
  std::vector<Layer> finalists{layer_of(pool, shape, candidates.front().choice)};
  for (const auto& [seconds, layer] : by_time) {
    if (finalists.size() <= kFinalists) finalists.push_back(layer);
  }
  for (const Layer& layer : finalists) pool.verify("a candidate", layer, {pool.product(shape, 0)});
  const std::vector<double> seconds = pool.time(finalists, shape, kRounds);
  Outcome outcome = outcome_for(shape, weight_count(shape.epilogue));
  outcome.ours = seconds.front();
  outcome.peer = std::ranges::min(seconds);
  return outcome;
}

void report_layers(std::mt19937_64& random, Device device, const Report& report) {
  OperandPool pool(device);
  for (const auto& [name, epilogue] : {std::pair{"linear", Epilogue::none},
                                       {"swiglu_mlp", Epilogue::swiglu},
                                       {"ffn", Epilogue::gelu_tanh}}) {
    const bool is_mlp = epilogue != Epilogue::none;
    std::vector<Outcome> outcomes(draw().cases);
    for (Outcome& outcome : outcomes) {
      outcome = (is_mlp ? race_mlp : race_linear)(pool, draw_shape(random, epilogue, !is_mlp));
    }
    report_outcomes("shapes", name, "cuBLASLt", outcomes, report);
    if (outcomes.empty() || outcomes.front().own_kernel == 0) continue;
    for (Outcome& outcome : outcomes) outcome.ours = outcome.own_kernel;
    report_outcomes("shapes", "linear on Griffin's kernels alone", "cuBLASLt", outcomes, report);
  }
}

void report_attention(std::mt19937_64& random, Device device, const Report& report) {
  const auto [cases, why_no_peer] = race_attention(random, draw().cases, device);
  if (why_no_peer.empty()) {
    return report_outcomes("shapes", "attention", "PyTorch's best", cases, report);
  }
  Record alone = record_of(
      "shapes", fmt::format("attention, geometric mean of {} cases", cases.size()), {}, cases);
  alone.peers.clear();
  alone.settings = fmt::format("seed {}, with no peer since {}", draw().seed, why_no_peer);
  report(alone);
}

}  // namespace

void run_shapes(Device device, const Report& report) {
  std::mt19937_64 random(draw().seed);
  report_layers(random, device, report);
  report_attention(random, device, report);
}

void run_plans(Device device, const Report& report) {
  OperandPool pool(device);
  std::mt19937_64 random(draw().seed);
  constexpr std::array kEpilogues{Epilogue::none, Epilogue::none, Epilogue::swiglu,
                                  Epilogue::gelu_tanh};
  std::vector<Outcome> outcomes;
  for (int i = 0; i < draw().cases; ++i) {
    const nn::GemmShape shape = draw_shape(random, kEpilogues[i % kEpilogues.size()], false);
    const auto candidates = nn::cuda::hopper_candidates(pool.product(shape, 0));
    if (!candidates.empty()) outcomes.push_back(sweep(pool, shape, candidates));
  }
  report_outcomes("plans", "the cost model's choice", "the best candidate", outcomes, report);
}

}  // namespace griffin::bench
