// The options and operators that a product of one row does within its kernel on Hopper, and that
// are composed of plain operators elsewhere.
#include "nn/fusion_test.h"

namespace griffin::test {
namespace {

class Fusions : public FusionTest {
 protected:
  static void check_linear(const NormedRows& rows, std::int64_t outputs, bool quantize = false) {
    const DType dtype = rows.x.dtype;
    const std::int64_t tokens = rows.x.rows;
    const std::int64_t width = rows.x.columns;
    SCOPED_TRACE(testing::Message()
                 << to_string(dtype) << ' ' << tokens << 'x' << width << 'x' << outputs);
    HostMatrix weight = reference::random_weight(dtype, outputs, width, 1);
    const HostMatrix bias = reference::random_matrix(dtype, 1, outputs, 0.5, 2);
    const HostMatrix residual = reference::random_matrix(dtype, tokens, outputs, 1, 3);
    const PlacedTensor x(rows.x, device());
    const PlacedTensor norm(rows.weight, device(), kOddPlacements[outputs % 4]);
    const PlacedTensor placed_bias(bias, device());
    const PlacedTensor out(residual, device());
    Buffer workspace(nn::input_norm_workspace_size(tokens, width, dtype) +
                         nn::linear_workspace_size(tokens, width, outputs, dtype, device()),
                     device());
    const nn::PackedWeight ready = quantize ? quantized(weight) : packed(weight);
    nn::linear(x.view(), ready, as_vector(placed_bias), out.view(),
               {nn::Activation::silu, out.view(), nn::InputNorm{as_vector(norm), kNormEps}},
               workspace);
    const auto activated = reference::activated(reference::linear(rows.exact(), weight, &bias),
                                                reference::row::silu, dtype);
    EXPECT_EQ(reference::find_mismatches(out.read(), reference::plus(activated, residual)), "");
  }

  static void check_block(DType dtype, std::int64_t tokens, std::int64_t wide, bool quantize) {
    reference::Mlp mlp(dtype, tokens, 72, wide);
    const NormedRows rows(dtype, tokens, 72);
    const PlacedTensor x(rows.x, device());
    const PlacedTensor norm(rows.weight, device());
    const nn::PackedWeight gate = quantize ? quantized(mlp.gate, 5) : packed(mlp.gate);
    const nn::PackedWeight up = quantize ? quantized(mlp.up) : packed(mlp.up);
    const nn::PackedWeight down = packed(mlp.down);
    nn::swiglu_mlp(x.view(), gate, up, down, x.view(),
                   {x.view(), nn::InputNorm{as_vector(norm), kNormEps}}, {}, {});
    EXPECT_EQ(
        reference::find_mismatches(x.read(), reference::plus(mlp.result(rows.exact()), rows.x)),
        "");
  }
};
GRIFFIN_ON_EVERY_BACKEND(Fusions);

TEST_P(Fusions, LinearNormalisesItsInput) {
  for (const DType dtype : types()) {
    check_linear({dtype, 1, 8}, 2);
    check_linear({dtype, 1, 72}, 7);
    check_linear({dtype, 3, 72}, 10);
    if (device().is_cpu() || dtype == DType::float32) continue;
    // Both heights of Hopper's tile, and from one warp to several rounds of them all.
    check_linear({dtype, 1, 264}, 4112);
    check_linear({dtype, 1, 1544}, 1064);
    check_linear({dtype, 1, 4096}, 24);
    check_linear({dtype, 1, 4104}, 532);
    for (const std::int64_t width : {8, 4104, 14344}) check_linear({dtype, 1, width}, 37, true);
    check_linear({dtype, 1, 16384}, 30);
    check_linear({dtype, 1, 16392}, 8);  // Too long for it.
  }
}

TEST_P(Fusions, NormTakesInputsNearTheLimitOfFloat16) {
  check_linear({DType::float16, 1, 264, 15000}, 16);
  if (device().is_cuda()) check_linear({DType::float16, 1, 264, 15000}, 16, true);
}

TEST_P(Fusions, SwigluMlpIsAWholeBlockInPlace) {
  for (const DType dtype : types()) {
    for (const auto& [tokens, wide] : {std::pair{1, 136}, {1, 6}, {3, 40}, {40, 40}}) {
      check_block(dtype, tokens, wide, false);
      if (device().is_cuda()) check_block(dtype, tokens, wide, true);
    }
  }
}

}  // namespace
}  // namespace griffin::test
