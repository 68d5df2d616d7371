// Float32 activations with 16-bit weights, held to the error bounds of float32 throughout.
#include "nn/elementwise/table.h"
#include "testing/layer.h"

namespace griffin::test {
namespace {

using reference::exact_rows;
using reference::find_mismatches;

/// Rounds a float32 matrix to `dtype` where it lies, and returns it in that type on a device.
PlacedTensor round_to(DType dtype, HostMatrix& matrix, Device device) {
  const HostMatrix narrow = matrix_of(dtype, values_of(matrix), matrix.rows);
  matrix = matrix_of(DType::float32, values_of(narrow), matrix.rows);
  return {narrow, device};
}

class MixedTypes : public BackendTest {
 protected:
  template <class Check>
  static void for_each_case(const Check& check) {
    for (const DType dtype : {DType::float16, DType::bfloat16}) {
      for (const std::int64_t tokens : {1, 5, 21}) check(dtype, tokens);
    }
  }
};
GRIFFIN_ON_EVERY_BACKEND(MixedTypes);

TEST_P(MixedTypes, LinearAndFfn) {
  for_each_case([](DType dtype, std::int64_t tokens) {
    reference::Ffn ffn(DType::float32, tokens, 24, 72);
    const PlacedTensor x(ffn.x, device());
    const PlacedTensor w1 = round_to(dtype, ffn.w1, device());
    const PlacedTensor b1 = round_to(dtype, ffn.b1, device());
    const nn::PackedWeight w2(round_to(dtype, ffn.w2, device()).view());
    const PlacedTensor b2(ffn.b2, device());

    const auto wide = PlacedTensor::output(DType::float32, tokens, 72, device());
    nn::linear(x.view(), w1.view(), as_vector(b1), wide.view());
    EXPECT_EQ(find_mismatches(wide.read(), reference::linear(exact_rows(ffn.x), ffn.w1, &ffn.b1)),
              "");

    Buffer workspace(nn::ffn_workspace_size(tokens, 24, 72, dtype, device()), device());
    nn::ffn(x.view(), w1.view(), as_vector(b1), w2, as_vector(b2), x.view(), {.residual = x.view()},
            workspace);
    const auto expected = ffn.result(exact_rows(ffn.x), reference::row::gelu);
    EXPECT_EQ(find_mismatches(x.read(), reference::plus(expected, ffn.x)), "");
  });
}

TEST_P(MixedTypes, SwigluMlpAndEmbedding) {
  for_each_case([](DType dtype, std::int64_t tokens) {
    reference::Mlp mlp(DType::float32, tokens, 24, 72);
    const nn::PackedWeight gate(round_to(dtype, mlp.gate, device()).view());
    const PlacedTensor up = round_to(dtype, mlp.up, device());
    const PlacedTensor down = round_to(dtype, mlp.down, device());
    const PlacedTensor x(mlp.x, device());
    nn::swiglu_mlp(x.view(), gate, up.view(), down.view(), x.view());
    EXPECT_EQ(find_mismatches(x.read(), mlp.result(exact_rows(mlp.x))), "");

    GuardedBuffer ids(std::vector<std::int32_t>(tokens, 70), device());
    nn::embedding(ids.view(DType::int32, {tokens}), gate, x.view());
    EXPECT_EQ(x.read().row(tokens - 1), mlp.gate.row(70));
  });
}

}  // namespace
}  // namespace griffin::test
