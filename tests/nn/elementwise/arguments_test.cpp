#include "griffin/nn/elementwise.h"
#include "nn/elementwise/rejection_test.h"

namespace griffin::test {
namespace {

using ElementwiseArguments = RejectionTest;

TEST_F(ElementwiseArguments, OfMaps) {
  const TensorView x = tensor({2, 4});
  const TensorView out = tensor({2, 4});
  GRIFFIN_EXPECT_ERROR(nn::silu(x, tensor({4, 2})),
                       "silu: out has shape [4, 2], but must have [2, 4]");
  GRIFFIN_EXPECT_ERROR(nn::silu(tensor({2, 4}, DType::int32), out),
                       "silu: x is int32, but must be float32, ");
  GRIFFIN_EXPECT_ERROR(nn::gelu(x, tensor({2, 4}, DType::float16)),
                       "gelu: out is float16, but must be float32");
  GRIFFIN_EXPECT_ERROR(nn::gelu(x, on_gpu(out)), "gelu: out is on cuda:0, but x is on cpu");
  GRIFFIN_EXPECT_ERROR(nn::gelu(x, shifted(x)), "gelu: out overlaps x");
  GRIFFIN_EXPECT_ERROR(nn::silu(x, {out.data, out.dtype, out.shape, {0, 1}, out.device}),
                       "silu: out overlaps itself");
  GRIFFIN_EXPECT_ERROR(nn::add(x, tensor({2}), out),
                       "add: y has shape [2], which does not broadcast with x's [2, 4]");
  GRIFFIN_EXPECT_ERROR(nn::add(x, tensor({3, 1, 4}), out),
                       "add: out has shape [2, 4], but must have [3, 2, 4]");
  GRIFFIN_EXPECT_ERROR(nn::add({out.data, out.dtype, {4}}, x, out), "add: out overlaps x");
  GRIFFIN_EXPECT_ERROR(nn::add(x, {out.data, out.dtype, {2, 1}}, out), "add: out overlaps y");
  GRIFFIN_EXPECT_ERROR(nn::silu_mul(x, shifted(out), out), "silu_mul: out overlaps up");
  GRIFFIN_EXPECT_ERROR(nn::add_bias(x, tensor({2}), out),
                       "add_bias: bias has shape [2], but must have [4]");
  GRIFFIN_EXPECT_ERROR(nn::add_bias(x, {out.data, out.dtype, {4}}, out),
                       "add_bias: out overlaps bias");
  GRIFFIN_EXPECT_ERROR(nn::add_bias(tensor({}), tensor({1}), tensor({})),
                       "add_bias: x has shape []");
}

TEST_F(ElementwiseArguments, OfEmbedding) {
  const TensorView ids = tensor({3}, DType::int64);
  const TensorView weight = tensor({5, 4});
  const TensorView out = tensor({3, 4});
  GRIFFIN_EXPECT_ERROR(nn::embedding(tensor({3}), weight, out),
                       "embedding: ids is float32, but must be int32 or int64");
  GRIFFIN_EXPECT_ERROR(nn::embedding(on_gpu(ids), weight, out),
                       "ids is on cuda:0, but weight is on cpu");
  GRIFFIN_EXPECT_ERROR(nn::embedding(ids, tensor({20}), out), "weight has shape [20]");
  GRIFFIN_EXPECT_ERROR(nn::embedding(ids, weight, tensor({3, 5})),
                       "out has shape [3, 5], but must have [3, 4]");
  GRIFFIN_EXPECT_ERROR(nn::embedding(ids, weight, {weight.data, out.dtype, out.shape}),
                       "out overlaps weight");
  GRIFFIN_EXPECT_ERROR(nn::embedding({out.data, ids.dtype, {3}}, weight, out), "out overlaps ids");
  GRIFFIN_EXPECT_ERROR(nn::embedding(tensor({1, 1, 1, 1, 1, 1, 1, 1}, ids.dtype), weight, out),
                       "ids has 8 dimensions");
}

TEST_F(ElementwiseArguments, OfRope) {
  const TensorView x = tensor({2, 3, 5, 8});
  const TensorView positions = tensor({2, 5}, DType::int32);
  const TensorView frequencies = tensor({4});
  const TensorView odd = tensor({2, 3, 5, 9});
  GRIFFIN_EXPECT_ERROR(
      nn::rope(odd, positions, frequencies, odd),
      "rope: x has shape [2, 3, 5, 9], but must be [batch, heads, length, an even head_dim]");
  GRIFFIN_EXPECT_ERROR(nn::rope(x, tensor({2}, DType::int32), frequencies, x),
                       "positions has shape [2], but must have [2, 5]");
  GRIFFIN_EXPECT_ERROR(
      nn::rope(x, positions, tensor({8}), x),
      "frequencies has shape [8], but must be [at most 4] to match x's [2, 3, 5, 8]");
  GRIFFIN_EXPECT_ERROR(nn::rope(x, positions, tensor({1, 4}), x), "frequencies has shape [1, 4]");
  GRIFFIN_EXPECT_ERROR(nn::rope(x, positions, frequencies, x, nn::RopePairing{7}), "pairing is 7");
  GRIFFIN_EXPECT_ERROR(nn::rope(x, positions, tensor({4}, DType::bfloat16), x),
                       "frequencies is bfloat16, but must be float32");
  GRIFFIN_EXPECT_ERROR(nn::rope(x, positions, on_gpu(frequencies), x), "frequencies is on cuda:0");
  GRIFFIN_EXPECT_ERROR(nn::rope(x, positions, frequencies, shifted(x)), "out overlaps x");
}

TEST_F(ElementwiseArguments, OfRopeFrequencies) {
  GRIFFIN_EXPECT_ERROR(nn::rope_frequencies(7),
                       "rope_frequencies: head_dim is 7, but must be even");
  GRIFFIN_EXPECT_ERROR(nn::rope_frequencies(8, {.theta = 0}), "theta is 0, but must be positive");
  GRIFFIN_EXPECT_ERROR(
      nn::rope_frequencies(8, {.rope_type = "dynamic"}),
      "rope_type is 'dynamic', but must be 'default', 'linear', 'llama3' or 'yarn'");
  GRIFFIN_EXPECT_ERROR(nn::rope_frequencies(8, {.rope_type = "linear", .factor = -1}),
                       "factor is -1");
  GRIFFIN_EXPECT_ERROR(nn::rope_frequencies(8, {.rope_type = "llama3", .high_freq_factor = 1}),
                       "high_freq_factor - low_freq_factor is 0");
}

TEST_F(ElementwiseArguments, OfAppendKv) {
  const TensorView k = tensor({2, 3, 4, 8});
  const TensorView at = tensor({2}, DType::int32);
  const TensorView keys = tensor({2, 3, 16, 8});
  const TensorView values = tensor(keys.shape);
  GRIFFIN_EXPECT_ERROR(
      nn::append_kv(tensor({3, 4, 8}), k, at, keys, values),
      "append_kv: k has shape [3, 4, 8], but must be [batch, heads, length, head_dim]");
  GRIFFIN_EXPECT_ERROR(nn::append_kv(k, tensor({2, 3, 5, 8}), at, keys, values), "v has shape");
  GRIFFIN_EXPECT_ERROR(nn::append_kv(k, k, tensor({3}, at.dtype), keys, values),
                       "positions has shape [3], but must have [2]");
  GRIFFIN_EXPECT_ERROR(nn::append_kv(k, k, at, tensor({2, 16, 3, 8}), values),
                       "k_cache has shape [2, 16, 3, 8], but must be [2, 3, capacity, 8]");
  GRIFFIN_EXPECT_ERROR(nn::append_kv(k, k, at, keys, tensor({2, 3, 9, 8})), "v_cache has shape");
  GRIFFIN_EXPECT_ERROR(nn::append_kv(k, k, at, tensor({2, 3, 3, 8}), tensor({2, 3, 3, 8})),
                       "k has 4 tokens, but k_cache has only 3 slots");
  GRIFFIN_EXPECT_ERROR(nn::append_kv(k, k, at, keys, keys), "v_cache overlaps k_cache");
  GRIFFIN_EXPECT_ERROR(nn::append_kv(k, {values.data, k.dtype, k.shape}, at, keys, values),
                       "v_cache overlaps v");
}

}  // namespace
}  // namespace griffin::test
