#include <fmt/core.h>

#include "bench/benchmark.h"
#include "bench/nn/checked_output.h"
#include "bench/nn/rivals.h"
#include "bench/nn/shapes.h"
#include "core/gpu.h"
#include "griffin/nn/dense.h"
#include "nn/common/staging.h"
#include "testing/layer.h"

namespace griffin::bench {
namespace {

using reference::HostMatrix;
using Rows = CheckedOutput::Rows;

constexpr std::string_view kOperation = "bench";

/// A matrix on the device that is timed.
class Uploaded {
 public:
  Uploaded(const HostMatrix& values, Device device)
      : memory_(upload({values}, device)), view_(memory_.view(values.dtype, values.view().shape)) {}

  [[nodiscard]] const ConstTensorView& view() const { return view_; }
  [[nodiscard]] ConstTensorView row() const { return memory_.view(view_.dtype, {view_.shape[1]}); }
  [[nodiscard]] nn::ConstMatrix matrix() const { return as_matrix(view_); }

 private:
  Buffer memory_;
  ConstTensorView view_;
};

/// `cublaslt` is empty on the CPU.
Record measure(Record record, double operations, const Work& ours, const Work& cublaslt,
               CheckedOutput& out, const Timing& timing) {
  std::optional<Contender> peer;
  if (cublaslt) peer = {"cuBLASLt", cublaslt, operations};
  record.operations = operations;
  race(out.device(), ours, peer, timing, record);
  out.verify(record.benchmark, "Griffin", ours);
  if (peer) out.verify(record.benchmark, peer->name, peer->work);
  record.verified = out.verified();
  return record;
}

/// On a GPU the best of cuBLASLt for this product, and on the CPU nothing.
Work peer_for(const nn::Gemm& gemm) {
  if constexpr (core::kCudaBuilt) {
    if (gemm.device.is_cuda()) return cublaslt_product(gemm);
  }
  return {};
}

struct MatmulCase {
  std::int64_t side;
  DType dtype;
  bool transposed;  ///< Whether b lies as a layer's weight does.
  Timing timing;
};

constexpr MatmulCase kCpuMatmuls[] = {{1024, DType::float32, false, {.rounds = 15}}};
constexpr MatmulCase kGpuMatmuls[] = {{4096, DType::bfloat16, false, power_bound(60)},
                                      {4096, DType::bfloat16, true, power_bound(60)},
                                      {8192, DType::bfloat16, false, power_bound(10)}};

Record measure(const MatmulCase& test, Device device) {
  const std::int64_t side = test.side;
  const HostMatrix input = reference::random_matrix(test.dtype, side, side, 1, 1);
  const HostMatrix weight = reference::random_weight(test.dtype, side, side, 2);
  const Uploaded a(input, device);
  const Uploaded b(test.transposed ? weight : reference::transposed(weight), device);
  CheckedOutput out(
      input, [&](const Rows& rows) { return reference::linear(rows, weight); }, device);
  Buffer workspace(nn::matmul_workspace_size(side, side, side, test.dtype, device), device);
  const Work ours = [&](StreamView stream) {
    nn::matmul(a.view(), test.transposed ? nn::transposed(b.view()) : b.view(), out.view(),
               workspace, stream);
  };
  const nn::WeightLayout layout =
      test.transposed ? nn::WeightLayout::out_in : nn::WeightLayout::in_out;
  Record record;
  record.benchmark = "matmul";
  record.detail = fmt::format("{0} x {0} x {0}, {1}{2}", side, to_string(test.dtype),
                              test.transposed ? ", b transposed" : "");
  record.size = side;
  record.bytes = static_cast<double>(3 * side * side * element_size(test.dtype));
  return measure(
      record, 2 * static_cast<double>(side * side * side), ours,
      peer_for({kOperation, device, a.matrix(), {b.matrix(), layout}, as_matrix(out.view())}), out,
      test.timing);
}

struct FfnCase {
  MlpShape shape;
  Timing timing;
  bool packed = true;
};

// A layer of GPT-2. Its GELU is the tanh form, which is the only one that cuBLASLt has.
constexpr FfnCase kCpuFfns[] = {
    {{1, 768, 3072, DType::float32}, {.rounds = 15, .calls_per_round = 20}},
    {{1, 768, 3072, DType::float32}, {.rounds = 15, .calls_per_round = 20}, false},
    {{512, 768, 3072, DType::float32}, {.rounds = 15, .calls_per_round = 2}}};
constexpr FfnCase kGpuFfns[] = {{{8192, 768, 3072, DType::bfloat16}, power_bound(100)}};

Record measure(const FfnCase& test, Device device) {
  const MlpShape& shape = test.shape;
  const reference::Ffn ffn(shape.dtype, shape.tokens, shape.hidden, shape.intermediate);
  const Uploaded x(ffn.x, device);
  const Uploaded w1(ffn.w1, device);
  const Uploaded b1(ffn.b1, device);
  const Uploaded w2(ffn.w2, device);
  const Uploaded b2(ffn.b2, device);
  CheckedOutput out(
      ffn.x, [&](const Rows& rows) { return ffn.result(rows, reference::row::gelu_tanh); }, device);
  Buffer workspace(
      nn::ffn_workspace_size(shape.tokens, shape.hidden, shape.intermediate, shape.dtype, device),
      device);
  const nn::PackedWeight packed_w1(w1.view());
  const nn::PackedWeight packed_w2(w2.view());
  const nn::WeightView weight1 = test.packed ? nn::WeightView(packed_w1) : w1.view();
  const nn::WeightView weight2 = test.packed ? nn::WeightView(packed_w2) : w2.view();
  const Work ours = [&](StreamView stream) {
    nn::ffn(x.view(), weight1, b1.row(), weight2, b2.row(), out.view(),
            {.approximate = nn::GeluApproximation::tanh}, workspace, stream);
  };

  const nn::Matrix activations{workspace.data(), shape.dtype, shape.tokens, shape.intermediate};
  const Work first = peer_for({.operation = kOperation,
                               .device = device,
                               .input = x.matrix(),
                               .weight = {w1.matrix()},
                               .out = activations,
                               .epilogue = nn::Epilogue::gelu_tanh,
                               .bias = b1.view().data});
  const Work second = peer_for({.operation = kOperation,
                                .device = device,
                                .input = activations.as_const(),
                                .weight = {w2.matrix()},
                                .out = as_matrix(out.view()),
                                .bias = b2.view().data});
  const Work both = [&](StreamView stream) {
    first(stream);
    second(stream);
  };
  const char* packing = test.packed ? ", packed" : ", unpacked";
  Record record;
  record.benchmark = "ffn";
  record.detail =
      fmt::format("{} tokens, {} x {}, {}, tanh{}", shape.tokens, shape.hidden, shape.intermediate,
                  to_string(shape.dtype), device.is_cpu() ? packing : "");
  record.size = shape.tokens;
  record.bytes = shape.bytes(2);
  return measure(record, 4 * static_cast<double>(shape.tokens * shape.hidden * shape.intermediate),
                 ours, first ? both : Work{}, out, test.timing);
}

template <class Case>
auto run_cases(std::span<const Case> on_cpu, std::span<const Case> on_gpu) {
  return [=](Device device, const Report& report) {
    for (const Case& test : device.is_cpu() ? on_cpu : on_gpu) report(measure(test, device));
  };
}

}  // namespace

std::vector<Benchmark> dense_benchmarks() {
  return {{"matmul", "Square matrix products, beside cuBLASLt",
           run_cases<MatmulCase>(kCpuMatmuls, kGpuMatmuls)},
          {"ffn", "Linear, GELU and linear, beside cuBLASLt with its GELU epilogue",
           run_cases<FfnCase>(kCpuFfns, kGpuFfns)},
          {"shapes", "linear, the MLPs and attention on new shapes, beside cuBLASLt and PyTorch",
           [](Device device, [[maybe_unused]] const Report& report) {
             if constexpr (core::kCudaBuilt) {
               if (device.is_cuda()) run_shapes(device, report);
             }
           },
           Kind::check},
          {"plans", "The GEMM's cost model on newly drawn shapes, beside a sweep of its candidates",
           [](Device device, [[maybe_unused]] const Report& report) {
             if constexpr (core::kCudaBuilt) {
               if (device.is_cuda()) run_plans(device, report);
             }
           },
           Kind::check}};
}

}  // namespace griffin::bench
