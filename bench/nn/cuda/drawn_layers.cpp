#include "bench/nn/cuda/drawn_layers.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "bench/nn/checked_output.h"
#include "core/cuda/runtime.h"
#include "core/fail.h"
#include "nn/dense/cuda/cublaslt.h"
#include "testing/layer.h"

namespace griffin::bench {
namespace {

using reference::HostMatrix;

constexpr std::string_view kOperation = "bench";

constexpr std::int64_t kMostRows = 8192;
constexpr std::int64_t kLeastWidth = 256;
constexpr std::int64_t kMostWidth = 32768;
constexpr std::int64_t kWidthStep = 64;
/// Of Llama 2, SmolLM2, Pythia, Llama 3 and Qwen2.
constexpr std::array<std::int64_t, 5> kVocabularies{32000, 49152, 50304, 128256, 151936};
constexpr std::int64_t kMostVocabularyDepth = 8192;

/// The largest SwiGLU MLP's three weights, and its biases.
constexpr std::int64_t kWeightElements = (3 * kMostWidth + 2) * kMostWidth;

HostMatrix download_rows(const nn::ConstMatrix& matrix, const std::vector<std::int64_t>& rows,
                         Device device) {
  HostMatrix host{kDrawnType, std::ssize(rows), matrix.columns};
  for (std::int64_t i = 0; i < host.rows; ++i) {
    copy({matrix.at(rows[i], 0), kDrawnType, {matrix.columns}, device},
         {&host.bytes[i * matrix.columns * kDrawnBytes], kDrawnType, {matrix.columns}});
  }
  synchronize(device);
  return host;
}

HostMatrix pick_columns(const HostMatrix& matrix, const std::vector<std::int64_t>& columns) {
  HostMatrix picked{kDrawnType, matrix.rows, std::ssize(columns)};
  auto next = picked.bytes.begin();
  for (std::int64_t row = 0; row < matrix.rows; ++row) {
    for (const std::int64_t column : columns) {
      next = std::copy_n(&matrix.bytes[(row * matrix.columns + column) * kDrawnBytes], kDrawnBytes,
                         next);
    }
  }
  return picked;
}

void widen_tolerances(std::vector<reference::Row>& rows, double slack) {
  for (reference::Row& row : rows) {
    double largest = 0;
    for (const reference::Value& value : row) largest = std::max(largest, std::abs(value.exact));
    for (reference::Value& value : row) value.tolerance += slack * largest;
  }
}

std::string find_mismatches(const nn::Gemm& gemm, double slack) {
  const Device device = gemm.device;
  const std::vector<std::int64_t> rows = sample_indices(gemm.out.rows, 5);
  const std::vector<std::int64_t> columns = sample_indices(gemm.out.columns, 24);
  const auto input = reference::exact_rows(download_rows(gemm.input, rows, device));
  std::optional<HostMatrix> bias;
  if (gemm.bias != nullptr) {
    bias = pick_columns(download_rows({gemm.bias, kDrawnType, 1, gemm.out.columns}, {0}, device),
                        columns);
  }
  auto expected = reference::linear(input, download_rows(gemm.weight.matrix, columns, device),
                                    bias ? &*bias : nullptr);
  if (gemm.epilogue == nn::Epilogue::swiglu) {
    expected = reference::silu_mul(
        reference::linear(input, download_rows(gemm.gate.matrix, columns, device)), expected,
        kDrawnType);
  } else if (gemm.epilogue == nn::Epilogue::gelu_tanh) {
    expected = reference::activated(expected, reference::row::gelu_tanh, kDrawnType);
  }
  widen_tolerances(expected, slack);
  return reference::find_mismatches(
      pick_columns(download_rows(gemm.out.as_const(), rows, device), columns), expected);
}

}  // namespace

nn::GemmShape draw_shape(std::mt19937_64& random, nn::Epilogue epilogue, bool vocabularies) {
  nn::GemmShape shape{.m = log_uniform(random, 1, kMostRows),
                      .n = log_uniform(random, kLeastWidth, kMostWidth, kWidthStep),
                      .k = log_uniform(random, kLeastWidth, kMostWidth, kWidthStep),
                      .dtype = kDrawnType,
                      .epilogue = epilogue};
  if (vocabularies && random() % 20 == 0) {
    shape.n = kVocabularies[random() % kVocabularies.size()];
    shape.k = log_uniform(random, kLeastWidth, kMostVocabularyDepth, kWidthStep);
  }
  return shape;
}

OperandPool::OperandPool(Device device)
    : weights_(random_buffer(kWeightElements, 0.02, device)),
      input_(random_buffer(kMostRows * kMostWidth, 1, device)),
      workspace_(kMostRows * kMostWidth * kDrawnBytes + 2 * nn::cuda::kCublasWorkspace, device),
      out_(kMostRows * kVocabularies.back() * kDrawnBytes, device),
      clock_(device) {}

const std::byte* OperandPool::weights_of(int turn, std::int64_t elements) const {
  return static_cast<const std::byte*>(weights_.data()) +
         turn % (kWeightElements / elements) * elements * kDrawnBytes;
}

nn::Gemm OperandPool::product(const nn::GemmShape& shape, int turn) {
  const auto [m, n, k, dtype, epilogue] = shape;
  const int count = weight_count(epilogue);
  const nn::ConstMatrix first{weights_of(turn, count * n * k), kDrawnType, n, k};
  return {.operation = kOperation,
          .device = device(),
          .input = {input_.data(), kDrawnType, m, k},
          .weight = {{first.at((count - 1) * n, 0), kDrawnType, n, k}},
          .out = {out_.data(), kDrawnType, m, n},
          .epilogue = epilogue,
          .gate = {first}};
}

std::pair<nn::Gemm, nn::Gemm> OperandPool::mlp(const nn::GemmShape& first, int turn) {
  const std::int64_t size = first.n * first.k;
  const int count = weight_count(first.epilogue);
  const std::byte* const start = weights_of(turn, (count + 1) * size + first.n + first.k);
  const auto weight = [&](int index) { return start + index * size * kDrawnBytes; };
  nn::Gemm up = product(first, 0);
  nn::Gemm down = product({first.m, first.k, first.n, first.dtype}, 0);
  up.gate.matrix.data = weight(0);
  up.weight.matrix.data = weight(count - 1);
  down.weight.matrix.data = weight(count);
  down.input.data = up.out.data = workspace_.data();
  if (first.epilogue != nn::Epilogue::swiglu) {
    up.bias = weight(count + 1);
    down.bias = weight(count + 1) + first.n * kDrawnBytes;
  }
  return {up, down};
}

nn::Matrix OperandPool::sums(const nn::GemmShape& shape) {
  return {static_cast<std::byte*>(out_.data()) + shape.m * shape.k * kDrawnBytes, kDrawnType,
          shape.m, 2 * shape.n};
}

std::vector<double> OperandPool::time(const std::vector<Layer>& layers, const nn::GemmShape& shape,
                                      int rounds) {
  const auto weights = static_cast<double>(shape.n * shape.k * weight_count(shape.epilogue));
  const int calls =
      calls_per_round(weights * std::max(static_cast<double>(shape.m), 200.0) / 300e12);
  std::vector<Timer> timers;
  timers.reserve(layers.size());
  for (const Layer& layer : layers) timers.push_back(clock_.timer(layer, calls));
  std::vector<double> seconds;
  for (const Times& times : sample_in_turns(timers, rounds)) seconds.push_back(times.median);
  return seconds;
}

void OperandPool::verify(std::string_view name, const Layer& layer,
                         const std::vector<nn::Gemm>& products, double slack) {
  const core::cuda::DeviceScope scope(kOperation, device());
  for (const nn::Gemm& gemm : products) {
    GRIFFIN_CUDA_CHECK(kOperation, cudaMemsetAsync(gemm.out.data, 0xff,
                                                   gemm.out.rows * gemm.out.columns * kDrawnBytes,
                                                   core::cuda::native(clock_.stream())));
  }
  layer(0, clock_.stream());
  clock_.stream().synchronize();
  for (const nn::Gemm& gemm : products) {
    const std::string mismatches = find_mismatches(gemm, slack);
    if (mismatches.empty()) continue;
    const nn::GemmShape shape = gemm.shape();
    core::fail(ErrorCode::check_failed, kOperation, "{} x {} x {} by {}: {}", shape.m, shape.k,
               shape.n, name, mismatches);
  }
}

Layer cublaslt_layer(OperandPool& pool, const std::function<nn::Gemm(int turn)>& product) {
  constexpr int kSuggestions = 8;
  const Device device = pool.device();
  const core::cuda::DeviceScope scope(kOperation, device);
  std::byte* const workspace = static_cast<std::byte*>(pool.workspace().data()) +
                               pool.workspace().size() - nn::cuda::kCublasWorkspace;
  std::vector<Layer> layers;
  for (const cublasLtMatmulAlgo_t& algorithm :
       nn::cuda::CublasProduct(product(0))
           .algorithms(kSuggestions, nn::cuda::SplitKReduction::any)) {
    layers.emplace_back([=](int turn, StreamView stream) {
      const core::cuda::DeviceScope current(kOperation, device);
      nn::cuda::CublasProduct(product(turn)).run(algorithm, workspace, stream);
    });
    layers.back()(0, {});  // It loads its kernel, which a graph's capture should not have to.
  }
  synchronize(device);
  const std::vector<double> seconds = pool.time(layers, product(0).shape(), 3);
  return layers[std::ranges::min_element(seconds) - seconds.begin()];
}

}  // namespace griffin::bench
