#include <cmath>

#include "griffin/nn/reductions.h"
#include "nn/elementwise/rejection_test.h"

namespace griffin::test {
namespace {

using ReductionArguments = RejectionTest;

TEST_F(ReductionArguments, OfVariance) {
  const TensorView x = tensor({2, 4});
  const TensorView out = tensor({});
  GRIFFIN_EXPECT_ERROR(nn::variance(x, tensor({2})),
                       "variance: out has shape [2], but must have one element");
  GRIFFIN_EXPECT_ERROR(nn::variance(x, tensor({}, DType::float16)),
                       "out is float16, but must be float32");
  GRIFFIN_EXPECT_ERROR(nn::variance(tensor({3}, DType::uint8), out), "x is uint8");
  GRIFFIN_EXPECT_ERROR(nn::variance(x, on_gpu(out)), "out is on cuda:0, but x is on cpu");
  GRIFFIN_EXPECT_ERROR(nn::variance(x, {x.data, x.dtype, {}}), "out overlaps x");
  GRIFFIN_EXPECT_ERROR(nn::variance(x, out, {-1}), "ddof is -1, but must not be negative");
  GRIFFIN_EXPECT_ERROR(nn::variance(x, out, {}, {x.data, 4, x.device}), "workspace overlaps x");
  GRIFFIN_EXPECT_ERROR(nn::variance_workspace_size(-1, x.dtype, x.device), "count is -1");
}

TEST_F(ReductionArguments, OfNormsAndSoftmax) {
  const TensorView x = tensor({2, 4});
  const TensorView y = tensor({2, 4});
  const TensorView row = tensor({4});
  const TensorView out = tensor({2, 4});
  GRIFFIN_EXPECT_ERROR(nn::layer_norm(x, tensor({2}), row, out),
                       "layer_norm: weight has shape [2], but must have [4]");
  GRIFFIN_EXPECT_ERROR(nn::layer_norm(x, row, tensor({4}, DType::float16), out),
                       "bias is float16, but must be float32");
  GRIFFIN_EXPECT_ERROR(nn::layer_norm(x, row, TensorView(out.data, out.dtype, {4}), out),
                       "out overlaps bias");
  GRIFFIN_EXPECT_ERROR(nn::rms_norm(x, on_gpu(row), out), "rms_norm: weight is on cuda:0");
  GRIFFIN_EXPECT_ERROR(nn::rms_norm(x, row, out, {-1}), "eps is -1, but must be finite");
  GRIFFIN_EXPECT_ERROR(nn::rms_norm(x, row, out, {std::nanf("")}), "eps is nan");
  GRIFFIN_EXPECT_ERROR(nn::rms_norm(x, row, out, {.residual = row}),
                       "residual has shape [4], but must have [2, 4]");
  GRIFFIN_EXPECT_ERROR(nn::rms_norm(x, row, out, {.residual = shifted(out)}),
                       "out overlaps residual");
  GRIFFIN_EXPECT_ERROR(nn::rms_norm(x, row, out, {.residual_out = y}),
                       "residual_out is given, but residual is not");
  GRIFFIN_EXPECT_ERROR(nn::rms_norm(x, row, out, {.residual = y, .residual_out = out}),
                       "residual_out overlaps out");
  GRIFFIN_EXPECT_ERROR(nn::rms_norm(x, row, out, {.residual = y, .residual_out = shifted(x)}),
                       "residual_out overlaps x");
  GRIFFIN_EXPECT_ERROR(nn::softmax(tensor({}), tensor({})),
                       "softmax: x has shape [], but must have a dimension");
  GRIFFIN_EXPECT_ERROR(nn::softmax(x, tensor({8})), "out has shape [8], but must have [2, 4]");
  GRIFFIN_EXPECT_ERROR(nn::softmax(x, shifted(x)), "out overlaps x");
}

}  // namespace
}  // namespace griffin::test
