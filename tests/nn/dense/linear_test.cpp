// matmul, linear and ffn, as their callers see them. gemm_test.cpp has the shapes.
#include <fmt/core.h>

#include <cstring>

#include "griffin/nn/dense.h"
#include "nn/backends.h"
#include "nn/dense/cpu/blocking.h"
#include "nn/dense/staged_weight.h"
#include "nn/elementwise/rejection_test.h"
#include "nn/placed_tensor.h"
#include "testing/layer.h"

namespace griffin::test {
namespace {

using reference::exact_rows;
using reference::find_mismatches;
using reference::HostMatrix;
using reference::random_matrix;

/// A matrix's first row, with one dimension.
TensorView first_row(const PlacedTensor& matrix) {
  const TensorView& view = matrix.view();
  return {view.data, view.dtype, {view.shape[1]}, {view.strides[1]}, view.device};
}

std::vector<Placement> every_placement() {
  std::vector<Placement> placements(kOddPlacements.begin(), kOddPlacements.end());
  placements.push_back(kDense);
  return placements;
}

using Matmul = BackendTest;
using Linear = BackendTest;
using Ffn = BackendTest;

TEST_P(Matmul, MatchesFloat64InAnyPlacement) {
  for (const DType dtype : kFloatTypes) {
    const HostMatrix a = random_matrix(dtype, 21, 24, 1, 1);
    const HostMatrix b = random_matrix(dtype, 24, 40, 1, 2);
    const auto expected = reference::linear(exact_rows(a), reference::transposed(b));
    Buffer workspace(nn::matmul_workspace_size(21, 24, 40, dtype, device()), device());
    for (const Placement& placement : every_placement()) {
      const auto out = PlacedTensor::output(dtype, 21, 40, device(), placement);
      nn::matmul(PlacedTensor(a, device(), placement).view(),
                 PlacedTensor(b, device(), placement).view(), out.view(), workspace);
      EXPECT_EQ(find_mismatches(out.read(), expected), "") << placement.name;
    }
  }
}

TEST_P(Matmul, TakesAVector) {
  const HostMatrix a = random_matrix(DType::bfloat16, 1, 24, 1, 1);
  const HostMatrix b = random_matrix(DType::bfloat16, 24, 40, 1, 2);
  const auto out = PlacedTensor::output(a.dtype, 1, 40, device());
  nn::matmul(first_row(PlacedTensor(a, device())), PlacedTensor(b, device()).view(),
             first_row(out));
  EXPECT_EQ(find_mismatches(out.read(), reference::linear(exact_rows(a), reference::transposed(b))),
            "");
}

TEST_P(Linear, MatchesFloat64InAnyPlacement) {
  const std::pair<nn::Activation, reference::Activation> activations[] = {
      {nn::Activation::none, nullptr},
      {nn::Activation::silu, reference::row::silu},
      {nn::Activation::gelu, reference::row::gelu},
      {nn::Activation::gelu_tanh, reference::row::gelu_tanh},
      {nn::Activation::relu, reference::row::relu}};
  for (const DType dtype : kFloatTypes) {
    const HostMatrix x = random_matrix(dtype, 21, 24, 2, 1);
    const HostMatrix weight = reference::random_weight(dtype, 40, 24, 2);
    const HostMatrix bias = random_matrix(dtype, 1, 40, 1, 3);
    const HostMatrix residual = random_matrix(dtype, 21, 40, 1, 4);
    Buffer workspace(nn::linear_workspace_size(21, 24, 40, dtype, device()), device());
    std::size_t turn = 0;
    for (const Placement& placement : every_placement()) {
      const auto [activation, exact] = activations[turn++ % std::size(activations)];
      auto expected = reference::linear(exact_rows(x), weight, &bias);
      if (exact != nullptr) expected = reference::activated(expected, exact, dtype);
      const PlacedTensor out(residual, device(), placement);
      nn::linear(PlacedTensor(x, device(), placement).view(),
                 PlacedTensor(weight, device(), placement).view(),
                 first_row(PlacedTensor(bias, device(), placement)), out.view(),
                 {.activation = activation, .residual = out.view()}, workspace);
      EXPECT_EQ(find_mismatches(out.read(), reference::plus(expected, residual)), "")
          << placement.name;
    }
  }
}

// On a GPU, one token takes the GEMV and 21 the GEMM.
TEST_P(Linear, ReluKeepsANan) {
  allow_nan();
  for (const DType dtype : kFloatTypes) {
    for (const std::int64_t tokens : {1, 21}) {
      HostMatrix x = random_matrix(dtype, tokens, 24, 1, 1);
      std::memset(x.bytes.data(), GuardedBuffer::kPoison, element_size(dtype));
      const PlacedTensor weight(reference::random_weight(dtype, 40, 24, 2), device());
      const PlacedTensor out(HostMatrix{dtype, tokens, 40}, device());
      nn::linear(PlacedTensor(x, device()).view(), weight.view(), std::nullopt, out.view(),
                 {.activation = nn::Activation::relu});
      EXPECT_THAT(out.read().row(0), testing::Each(testing::IsNan())) << tokens;
    }
  }
}

// The CPU has a kernel for each layout and count of rows, and groups a lone row's runs of 192.
TEST_P(Linear, GemvMatchesFloat64InEveryLayout) {
  constexpr std::array<std::int64_t, 2> kRowsAndDepths[] = {
      {1, 191}, {1, 192}, {1, 383}, {1, 384}, {1, 577},  {1, 961},  {1, 1350}, {1, 1537},
      {2, 193}, {3, 15},  {4, 400}, {5, 33},  {6, 1553}, {13, 200}, {73, 35}};
  constexpr std::int64_t kColumns = 70;
  for (const DType dtype : kFloatTypes) {
    for (const auto [rows, depth] : kRowsAndDepths) {
      SCOPED_TRACE(fmt::format("{} x {}, {}", rows, depth, to_string(dtype)));
      const HostMatrix x = random_matrix(dtype, rows, depth, 1, 1);
      const HostMatrix weight = reference::random_weight(dtype, kColumns, depth, 2);
      const auto expected = reference::linear(exact_rows(x), weight);
      const PlacedTensor out_in(weight, device());
      const PlacedTensor in_out(weight, device(), {.name = "transposed", .transposed = true});
      const nn::PackedWeight packed(out_in.view());
      const nn::WeightView layouts[] = {out_in.view(), in_out.view(), packed};
      std::vector<std::vector<std::byte>> results;
      for (const nn::WeightView& layout : layouts) {
        const auto out = PlacedTensor::output(dtype, rows, kColumns, device());
        nn::linear(PlacedTensor(x, device()).view(), layout, std::nullopt, out.view());
        EXPECT_EQ(find_mismatches(out.read(), expected), "") << "layout " << results.size();
        results.push_back(out.read().bytes);
      }
      if (device().is_cuda()) continue;
      // With so few rows, only packed weights go to AMX or AVX-512 BF16.
      const bool kernels_differ = dtype == DType::bfloat16 && rows <= nn::cpu::kStripRows &&
                                  nn::cpu::pair_multiplier() != nullptr;
      EXPECT_TRUE(kernels_differ || results[1] == results[2]);
      EXPECT_TRUE(rows <= nn::cpu::kStripRows || results[0] == results[2]);
    }
  }
}

TEST_P(Linear, ReadsATransposedWeightWhereItLies) {
  const HostMatrix weight = reference::random_weight(DType::bfloat16, 40, 24, 2);
  const PlacedTensor in_out(weight, device(), {.name = "transposed", .transposed = true});
  const nn::StagedWeight staged("test", in_out.view(), in_out.view().dtype, true, {});
  EXPECT_EQ(staged.weight().matrix.data, in_out.view().data);
  EXPECT_EQ(staged.weight().layout, nn::WeightLayout::in_out);
}

TEST_P(Ffn, MatchesFloat64PackedOrNot) {
  constexpr std::array<std::int64_t, 3> kSizes[] = {
      {1, 1, 1}, {1, 72, 264}, {7, 33, 95}, {300, 72, 264}, {0, 8, 16}, {3, 0, 16}, {3, 8, 0}};
  for (const DType dtype : kFloatTypes) {
    for (const auto [tokens, hidden, intermediate] : kSizes) {
      SCOPED_TRACE(fmt::format("{} tokens, {} x {}", tokens, hidden, intermediate));
      const reference::Ffn ffn(dtype, tokens, hidden, intermediate);
      const PlacedTensor x(ffn.x, device());
      const PlacedTensor w1(ffn.w1, device());
      const PlacedTensor b1(ffn.b1, device());
      const PlacedTensor w2(ffn.w2, device());
      const PlacedTensor b2(ffn.b2, device());
      const auto out = PlacedTensor::output(dtype, tokens, hidden, device());
      nn::ffn(x.view(), w1.view(), first_row(b1), w2.view(), first_row(b2), out.view());
      EXPECT_EQ(find_mismatches(out.read(), ffn.result(exact_rows(ffn.x), reference::row::gelu)),
                "");

      nn::ffn(x.view(), w1.view(), first_row(b1), w2.view(), first_row(b2), out.view(),
              {.activation = nn::Activation::relu});
      EXPECT_EQ(find_mismatches(out.read(), ffn.result(exact_rows(ffn.x), reference::row::relu)),
                "");

      // As a GPT-2 block would, but for its norm: x += ffn(x).
      Buffer workspace(nn::ffn_workspace_size(tokens, hidden, intermediate, dtype, device()),
                       device());
      nn::ffn(x.view(), nn::PackedWeight(w1.view()), first_row(b1), nn::PackedWeight(w2.view()),
              first_row(b2), x.view(),
              {.approximate = nn::GeluApproximation::tanh, .residual = x.view()}, workspace);
      const auto expected = ffn.result(exact_rows(ffn.x), reference::row::gelu_tanh);
      EXPECT_EQ(find_mismatches(x.read(), reference::plus(expected, ffn.x)), "");
    }
  }
}

GRIFFIN_ON_EVERY_BACKEND(Matmul);
GRIFFIN_ON_EVERY_BACKEND(Linear);
GRIFFIN_ON_EVERY_BACKEND(Ffn);

using DenseArguments = RejectionTest;

TEST_F(DenseArguments, Matmul) {
  const TensorView a = tensor({4, 8});
  const TensorView b = tensor({8, 8});
  GRIFFIN_EXPECT_ERROR(nn::matmul(tensor({}), b, a), "matmul: a has shape [], but");
  GRIFFIN_EXPECT_ERROR(nn::matmul(a, tensor({}), a), "matmul: b has shape [], but");
  GRIFFIN_EXPECT_ERROR(nn::matmul(a, tensor({2, 8, 8}), tensor({4, 8})),
                       "out has shape [4, 8], but must have [2, 4, 8]");
  GRIFFIN_EXPECT_ERROR(
      nn::matmul(tensor({3, 4, 8}), tensor({2, 8, 8}), a),
      "b has shape [2, 8, 8], whose batch does not broadcast with that of a's [3, 4, 8]");
  GRIFFIN_EXPECT_ERROR(nn::matmul(a, tensor({6}), tensor({4})),
                       "b has shape [6], but must be [8] to match a's [4, 8]");
  GRIFFIN_EXPECT_ERROR(nn::matmul(a, tensor({6, 8}), tensor({4, 8})),
                       "b has shape [6, 8], but must be [..., 8, columns] to match a's [4, 8]");
  GRIFFIN_EXPECT_ERROR(nn::matmul(a, b, tensor({8, 4})),
                       "out has shape [8, 4], but must have [4, 8]");
  GRIFFIN_EXPECT_ERROR(nn::matmul(a, b, a), "out overlaps a");
  GRIFFIN_EXPECT_ERROR(nn::matmul(tensor({8, 8}), b, b), "out overlaps b");
  GRIFFIN_EXPECT_ERROR(nn::matmul_workspace_size(1, -2, 3, a.dtype, a.device),
                       "a size is negative: rows 1, depth -2, columns 3");
}

TEST_F(DenseArguments, Linear) {
  const TensorView x = tensor({4, 8});
  const TensorView weight = tensor({6, 8});
  const TensorView out = tensor({4, 6});
  const TensorView in_out(out.data, out.dtype, {6});
  GRIFFIN_EXPECT_ERROR(nn::linear(x, tensor({8, 6}), {}, out),
                       "linear: weight has shape [8, 6], but must be [out_features, 8]");
  GRIFFIN_EXPECT_ERROR(nn::linear(x, weight, tensor({8}), out),
                       "bias has shape [8], but must have [6]");
  GRIFFIN_EXPECT_ERROR(nn::linear(x, weight, tensor({6}, DType::float16), out),
                       "bias is float16, but must be float32");
  GRIFFIN_EXPECT_ERROR(nn::linear(x, weight, on_gpu(tensor({6})), out), "bias is on cuda");
  GRIFFIN_EXPECT_ERROR(nn::linear(x, weight, in_out, out), "out overlaps bias");
  GRIFFIN_EXPECT_ERROR(nn::linear(x, weight, {}, out, {.residual = x}),
                       "residual has shape [4, 8], but must have [4, 6]");
  GRIFFIN_EXPECT_ERROR(nn::linear(x, weight, {}, out, {.residual = shifted(out)}),
                       "out overlaps residual");
  GRIFFIN_EXPECT_ERROR(nn::linear(x, weight, {}, out, {.activation = nn::Activation{9}}),
                       "activation is 9");
  Buffer small(8);
  GRIFFIN_EXPECT_ERROR(nn::linear(x, weight, {}, out, {}, small), "workspace has 8 bytes");
}

TEST_F(DenseArguments, Ffn) {
  const TensorView x = tensor({4, 8});
  const TensorView w1 = tensor({16, 8});
  const TensorView w2 = tensor({8, 16});
  GRIFFIN_EXPECT_ERROR(nn::ffn(x, w2, {}, w2, {}, x),
                       "ffn: w1 has shape [8, 16], but must be [intermediate, 8]");
  GRIFFIN_EXPECT_ERROR(nn::ffn(x, w1, {}, w1, {}, x),
                       "w2 has shape [16, 8], but must have [8, 16]");
  GRIFFIN_EXPECT_ERROR(nn::ffn(x, w1, tensor({8}), w2, {}, x),
                       "b1 has shape [8], but must have [16]");
  GRIFFIN_EXPECT_ERROR(nn::ffn(x, w1, {}, w2, tensor({16}), x),
                       "b2 has shape [16], but must have [8]");
  GRIFFIN_EXPECT_ERROR(nn::ffn(x, w1, {}, w2, {}, shifted(x)), "out overlaps x");
  GRIFFIN_EXPECT_ERROR(
      nn::ffn(x, w1, {}, w2, {}, x,
              {.approximate = nn::GeluApproximation::tanh, .activation = nn::Activation::relu}),
      "ffn: approximate is tanh, but activation is relu");
  GRIFFIN_EXPECT_ERROR(nn::ffn(x, w1, {}, w2, {}, x, {.residual = shifted(x)}),
                       "out overlaps residual");
}

}  // namespace
}  // namespace griffin::test
