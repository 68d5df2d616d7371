#include "griffin/nn.h"

#include "capi/fixture.h"

namespace griffin::test {
namespace {

using COperators = CTest;
GRIFFIN_ON_EVERY_DEVICE(COperators);

TEST_P(COperators, ElementWise) {
  const Dims shape{3, 40};
  {
    const Operand &x = floats(shape), &out = output(shape);
    nn::relu(x, out, stream_);
    check(C_CALL(griffin_nn_relu, x, out, stream_));
  }
  {
    const Operand &x = floats(shape), &out = output(shape);
    nn::silu(x, out, stream_);
    check(C_CALL(griffin_nn_silu, x, out, stream_));
  }
  {
    const Operand &x = floats(shape), &out = output(shape);
    nn::gelu(x, out, {}, stream_);
    check(C_CALL(griffin_nn_gelu, x, out, stream_));
  }
  {
    const Operand &x = floats(shape), &out = output(shape);
    nn::gelu(x, out, {nn::GeluApproximation::tanh}, stream_);
    check(C_CALL(griffin_nn_gelu_tanh, x, out, stream_));
  }
  {
    const Operand &x = floats(shape), &y = floats({3, 1}), &out = output(shape);
    nn::add(x, y, out, stream_);
    check(C_CALL(griffin_nn_add, x, y, out, stream_));
  }
  {
    const Operand &x = floats(shape), &bias = floats({40}), &out = output(shape);
    nn::add_bias(x, bias, out, stream_);
    check(C_CALL(griffin_nn_add_bias, x, bias, out, stream_));
  }
  {
    const Operand &gate = floats(shape), &up = floats(shape), &out = output(shape);
    nn::silu_mul(gate, up, out, stream_);
    check(C_CALL(griffin_nn_silu_mul, gate, up, out, stream_));
  }
  const Operand &gate = floats(shape), &up = floats(shape), &out = output(shape);
  nn::gelu_tanh_mul(gate, up, out, stream_);
  check(C_CALL(griffin_nn_gelu_tanh_mul, gate, up, out, stream_));
}

TEST_P(COperators, Rope) {
  for (const char* const type : {"llama3", "yarn"}) {
    const Operand& out = output({32}, DType::float32, Device::cpu());
    const auto frequencies = nn::rope_frequencies(64, {500, type, 8, 2, 5, 256, 16, 3, false});
    std::ranges::copy(frequencies, static_cast<float*>(out.data));
    const griffin_nn_rope_config config{sizeof config, 500, type, 8, 2, 5, 256, 16, 3, 1};
    check(C_CALL(griffin_nn_rope_frequencies, 64, &config, out));
  }
  for (const bool plain : {true, false}) {
    const Operand &x = floats({1, 2, 3, 8}), &positions = integers({1, 3}, {5, 6, 9}),
                  &frequencies = floats({4}), &out = output(x.shape);
    nn::rope(x, positions, frequencies, out,
             plain ? nn::RopeOptions{} : nn::RopeOptions{nn::RopePairing::interleaved, 1.5F},
             stream_);
    const griffin_nn_rope_options options{sizeof options, plain ? 0 : 1, plain ? 0 : 1.5F};
    check(C_CALL(griffin_nn_rope, x, positions, frequencies, out, &options, stream_));
  }
}

TEST_P(COperators, KvCaches) {
  {
    const Operand &k = floats({2, 2, 1, 8}), &v = floats(k.shape), &at = integers({2}, {1, 3}),
                  &keys = output({2, 2, 4, 8}), &values = output(keys.shape);
    nn::append_kv(k, v, at, keys, values, stream_);
    check(C_CALL(griffin_nn_append_kv, k, v, at, keys, values, stream_));
  }
  const Operand &k = floats({2, 2, 8}), &v = floats(k.shape), &slots = integers({2}, {5, 0}),
                &keys = output({2, 4, 2, 8}), &values = output(keys.shape);
  nn::append_paged_kv(k, v, slots, keys, values, stream_);
  check(C_CALL(griffin_nn_append_paged_kv, k, v, slots, keys, values, stream_));
}

TEST_P(COperators, DenseLayers) {
  {
    const Operand &a = floats({3, 16}), &b = floats({16, 8}), &out = output({3, 8});
    nn::matmul(a, b, out, {}, stream_);
    check(C_CALL(griffin_nn_matmul, a, b, out, &workspace_, stream_));
  }
  using enum nn::Activation;
  for (const auto& [activation, constant] : {std::pair{none, GRIFFIN_NN_NO_ACTIVATION},
                                             {silu, GRIFFIN_NN_SILU},
                                             {gelu, GRIFFIN_NN_GELU},
                                             {gelu_tanh, GRIFFIN_NN_GELU_TANH},
                                             {relu, GRIFFIN_NN_RELU}}) {
    const Operand &x = floats({3, 16}), &w = floats({8, 16}), &bias = floats({8}),
                  &residual = floats({3, 8}), &gain = floats({16}), &out = output({3, 8});
    nn::linear(x, w, bias, out, {activation, residual, nn::InputNorm{gain, 0.25F}}, {}, stream_);
    const griffin_nn_weight weight{w, nullptr};
    const griffin_nn_input_norm norm{gain, 0.25};
    const griffin_nn_linear_options options{sizeof options, residual, &norm};
    check(
        C_CALL(griffin_nn_linear, x, &weight, bias, constant, out, &options, &workspace_, stream_),
        {{2}});
  }
  {
    const Operand &x = floats({3, 16}), &w1 = floats({8, 16}), &b1 = floats({8}),
                  &w2 = floats({16, 8}), &b2 = floats({16}), &residual = floats(x.shape),
                  &out = output(x.shape);
    nn::ffn(x, w1, b1, w2, b2, out, {.residual = residual, .activation = relu}, {}, stream_);
    const griffin_nn_weight first{w1, nullptr}, second{w2, nullptr};
    const griffin_nn_ffn_options options{sizeof options, residual};
    check(C_CALL(griffin_nn_ffn, x, &first, b1, GRIFFIN_NN_RELU, &second, b2, out, &options,
                 &workspace_, stream_),
          {{2, 5}});
  }
  const Operand &x = floats({3, 16}), &gate = floats({8, 16}), &up = floats({8, 16}),
                &down = floats({16, 8}), &residual = floats(x.shape), &gain = floats({16}),
                &out = output(x.shape);
  nn::swiglu_mlp(x, gate, up, down, out, {residual, nn::InputNorm{gain, 0.25F}}, {}, stream_);
  const griffin_nn_weight weights[] = {{gate, nullptr}, {up, nullptr}, {down, nullptr}};
  const griffin_nn_input_norm norm{gain, 0.25};
  const griffin_nn_swiglu_options options{sizeof options, residual, &norm};
  check(C_CALL(griffin_nn_swiglu_mlp, x, weights, weights + 1, weights + 2, out, &options,
               &workspace_, stream_));
}

TEST_P(COperators, QkvProjection) {
  const Operand &x = floats({2, 16}), &w = floats({32, 16}), &bias = floats({32}),
                &gain = floats({16}), &positions = integers({2}, {4, 9}),
                &frequencies = floats({4}), &slots = integers({2}, {5, 0}),
                &keys = output({2, 4, 1, 8}), &values = output(keys.shape), &out = output({2, 32});
  nn::qkv_projection(x, w, bias, slots, keys, values, out,
                     {nn::InputNorm{gain, 0.25F},
                      nn::Rotation{positions, frequencies, {nn::RopePairing::interleaved, 1.5F}}},
                     {}, stream_);
  const griffin_nn_weight weight{w, nullptr};
  const griffin_nn_input_norm norm{gain, 0.25};
  const griffin_nn_rope_options rope{sizeof rope, 1, 1.5F};
  const griffin_nn_qkv_options options{sizeof options, &norm, positions, frequencies, &rope};
  check(C_CALL(griffin_nn_qkv_projection, x, &weight, bias, slots, keys, values, out, &options,
               &workspace_, stream_),
        {{2}});
}

TEST_P(COperators, PrepareQkv) {
  const Operand &x = floats({2, 32}), &q_gain = floats({8}), &k_gain = floats({8}),
                &positions = integers({2}, {4, 9}), &frequencies = floats({4}),
                &slots = integers({2}, {5, 0}), &keys = output({2, 4, 1, 8}),
                &values = output(keys.shape), &out = output(x.shape);
  nn::prepare_qkv(x, slots, keys, values, out,
                  {nn::HeadNorms{q_gain, k_gain, 0.25F}, nn::Rotation{positions, frequencies}},
                  stream_);
  const griffin_nn_head_norms norms{q_gain, k_gain, 0.25};
  const griffin_nn_prepare_qkv_options options{sizeof options, &norms, positions, frequencies,
                                               nullptr};
  check(C_CALL(griffin_nn_prepare_qkv, x, slots, keys, values, out, &options, stream_));
}

TEST_P(COperators, PackedWeights) {
  const Operand& w = floats({8, 16});
  const nn::PackedWeight in_cpp(w, stream_);
  griffin_nn_packed_weight *packed = nullptr, *made = nullptr;
  expect_ok(griffin_nn_packed_weight_create(w, stream_, &packed));
  const griffin_nn_weight both{w, packed}, neither{}, weight{nullptr, packed};
  expect_error(griffin_nn_embedding(w, &both, w, stream_), "sets both tensor and packed");
  expect_error(griffin_nn_embedding(w, &neither, w, stream_), "sets neither tensor nor packed");
  check(C_CALL(griffin_nn_packed_weight_create, w, stream_, &made),
        {.after = [&] { griffin_nn_packed_weight_free(std::exchange(made, nullptr)); }});

  auto info = sized<griffin_nn_packed_weight_info>();
  check(C_CALL(griffin_nn_packed_weight_get_info, packed, &info));
  EXPECT_TRUE(info.shape[0] == 8 && info.shape[1] == 16 && info.bytes == in_cpp.size() &&
              info.dtype == GRIFFIN_FLOAT32 && info.scheme == GRIFFIN_NN_NOT_QUANTIZED);
  {
    const Operand &x = floats({3, 16}), &out = output({3, 8});
    nn::linear(x, in_cpp, {}, out, {}, {}, stream_);
    const auto options = sized<griffin_nn_linear_options>();
    check(C_CALL(griffin_nn_linear, x, &weight, nullptr, 0, out, &options, nullptr, stream_),
          {{2}});
  }
  {
    const Operand &ids = integers({2}, {7, 1}), &out = output({2, 16});
    nn::embedding(ids, in_cpp, out, stream_);
    check(C_CALL(griffin_nn_embedding, ids, &weight, out, stream_));
  }
  const Operand &ids = integers({2}, {7, 1}), &table = floats({8, 16}), &out = output({2, 16});
  nn::embedding(ids, table, out, stream_);
  const griffin_nn_weight plain{table, nullptr};
  check(C_CALL(griffin_nn_embedding, ids, &plain, out, stream_));
  expect_ok(griffin_nn_packed_weight_free(packed));
}

class CQuantized : public CTest {
 protected:
  /// `call` makes `made_`, which must be the same weight as `expected`.
  void check_made(const Invocation& call, const nn::PackedWeight& expected,
                  griffin_nn_scheme scheme, std::int64_t group) {
    expect_ok(call.invoke(call));
    griffin_nn_packed_weight* const packed = std::exchange(made_, nullptr);
    check(call, {.after = [&] { griffin_nn_packed_weight_free(std::exchange(made_, nullptr)); }});

    auto info = sized<griffin_nn_packed_weight_info>();
    expect_ok(griffin_nn_packed_weight_get_info(packed, &info));
    const nn::Quantization format = *expected.quantization();
    EXPECT_TRUE(info.scheme == scheme && info.group == group && info.bytes == expected.size() &&
                info.zero_points == format.zero_points &&
                info.fp8_activations == format.fp8_activations);
    const Operand& out = output(expected.shape());
    nn::dequantize(expected, out, stream_);
    check(C_CALL(griffin_nn_dequantize, packed, out, stream_));
    expect_ok(griffin_nn_packed_weight_free(packed));
  }

  /// On the host, with every byte below `limit`.
  Operand& small(const Dims& shape, int limit, DType dtype = DType::uint8) {
    Bytes values(1024);
    for (std::uint8_t& value : values) value = static_cast<std::uint8_t>(random_() % limit);
    return operand(dtype, shape, values.data(), Device::cpu());
  }

  griffin_nn_packed_weight* made_ = nullptr;
};
GRIFFIN_ON_EVERY_DEVICE(CQuantized);

TEST_P(CQuantized, FromFloats) {
  using enum nn::Scheme;
  const auto quantize = [&](const nn::QuantizeOptions& in_cpp, griffin_nn_scheme scheme,
                            std::int64_t asked, std::int64_t group) {
    const Operand& w = floats({4, 128});
    const griffin_nn_quantize_options options{sizeof options, asked, in_cpp.zero_points,
                                              in_cpp.fp8_activations};
    check_made(C_CALL(griffin_nn_packed_weight_quantize, w, scheme, &options, stream_, &made_),
               nn::PackedWeight::quantize(w, in_cpp, stream_), scheme, group);
  };
  quantize({int4}, GRIFFIN_NN_INT4, 0, 32);
  quantize({int4, 64, true}, GRIFFIN_NN_INT4, 64, 64);
  quantize({int8, nn::kWholeRow}, GRIFFIN_NN_INT8, GRIFFIN_NN_WHOLE_ROW, GRIFFIN_NN_WHOLE_ROW);
  quantize({.scheme = fp8, .fp8_activations = true}, GRIFFIN_NN_FP8, 0, GRIFFIN_NN_WHOLE_ROW);

  for (const std::int64_t group : {-2L, 16L, 48L, 1L << 31}) {
    const griffin_nn_quantize_options options{sizeof options, group, 0, 0};
    expect_error(griffin_nn_packed_weight_quantize(floats({4, 128}), GRIFFIN_NN_INT4, &options,
                                                   stream_, &made_),
                 "or GRIFFIN_NN_WHOLE_ROW");
  }
}

TEST_P(CQuantized, FromCodes) {
  constexpr DType kHalf = DType::float16;
  auto options = sized<griffin_nn_quantized_options>();
  const auto keep = [&](const nn::QuantizedValues& values, griffin_nn_scheme scheme,
                        const Operand& codes, const Operand& scales) {
    check_made(C_CALL(griffin_nn_packed_weight_from_quantized, scheme, codes, scales, &options,
                      GRIFFIN_FLOAT16, c_device_, stream_, &made_),
               nn::PackedWeight::from_quantized(values, kHalf, device(), stream_), scheme,
               values.group);
    options = sized<griffin_nn_quantized_options>();
  };
  {
    std::vector<std::int64_t> groups;
    for (int column = 0; column < 128; ++column) groups.push_back(column % 2);
    const Operand &codes = small({2, 128}, 16), &scales = small({2, 2}, 64, kHalf),
                  &zeros = small({2, 2}, 16),
                  &indices = operand(DType::int64, {128}, groups.data(), Device::cpu());
    options.group = 64;
    options.zero_points = zeros;
    options.group_indices = indices;
    keep({nn::Scheme::int4, 64, codes, scales, zeros, indices}, GRIFFIN_NN_INT4, codes, scales);
  }
  for (const auto& [scheme, constant] :
       {std::pair{nn::Scheme::q4_k, GRIFFIN_NN_Q4_K}, {nn::Scheme::q5_k, GRIFFIN_NN_Q5_K}}) {
    const Operand &codes = small({2, 256}, 16), &scales = small({2, 1}, 64, kHalf),
                  &factors = small({2, 8}, 64), &minimums = small({2, 1}, 64, kHalf),
                  &parts = small({2, 8}, 64);
    options.group_scales = factors;
    options.minimums = minimums;
    options.group_minimums = parts;
    keep({scheme, 32, codes, scales, {}, {}, factors, minimums, parts}, constant, codes, scales);
  }
  const Operand &codes = small({2, 256}, 64), &scales = small({2, 1}, 64, kHalf),
                &factors = small({2, 16}, 256);
  options.group_scales = factors;
  keep({nn::Scheme::q6_k, 16, codes, scales, {}, {}, factors}, GRIFFIN_NN_Q6_K, codes, scales);
}

TEST_P(COperators, Strides) {
  Operand& x = floats({4, 4});
  const Operand& out = output({4, 4});
  const std::int64_t transposed[] = {1, 4};
  x.described.strides = transposed;
  nn::softmax({x.data, x.dtype, x.shape, {1, 4}, x.device}, out, stream_);
  const Bytes expected = contents(out);
  const Operand& again = output({4, 4});
  expect_ok(griffin_nn_softmax(x, again, stream_));
  EXPECT_TRUE(contents(again) == expected);
}

TEST_P(COperators, Reductions) {
  const Dims shape{3, 40};
  {
    const Operand &x = floats(shape), &out = output({});
    nn::variance(x, out, {0}, {}, stream_);
    check(C_CALL(griffin_nn_variance, x, 0, out, &workspace_, stream_));
  }
  {
    const Operand &x = floats(shape), &weight = floats({40}), &bias = floats({40}),
                  &residual = floats(shape), &sum = output(shape), &out = output(shape);
    nn::layer_norm(x, weight, bias, out, {0.25F, residual, sum}, stream_);
    const griffin_nn_norm_options options{sizeof options, residual, sum};
    check(C_CALL(griffin_nn_layer_norm, x, weight, bias, 0.25F, out, &options, stream_), {{1, 2}});
  }
  {
    const Operand &x = floats(shape), &weight = floats({40}), &out = output(shape);
    nn::rms_norm(x, weight, out, {0.25F}, stream_);
    const griffin_nn_norm_options options{sizeof options, nullptr, nullptr};
    check(C_CALL(griffin_nn_rms_norm, x, weight, 0.25F, out, &options, stream_), {{1}});
  }
  {
    const Operand &x = floats(shape), &out = output(shape);
    nn::softmax(x, out, stream_);
    check(C_CALL(griffin_nn_softmax, x, out, stream_));
  }
  using enum nn::Pooling;
  for (const auto& [pooling, constant] : {std::pair{first, GRIFFIN_NN_POOL_FIRST},
                                          {last, GRIFFIN_NN_POOL_LAST},
                                          {max, GRIFFIN_NN_POOL_MAX},
                                          {mean, GRIFFIN_NN_POOL_MEAN},
                                          {mean_sqrt_length, GRIFFIN_NN_POOL_MEAN_SQRT_LENGTH},
                                          {weighted_mean, GRIFFIN_NN_POOL_WEIGHTED_MEAN}}) {
    const Operand &x = floats(shape), &starts = integers({3}, {0, 1, 3}), &out = output({2, 40});
    nn::pool(x, starts, out, pooling, stream_);
    check(C_CALL(griffin_nn_pool, x, starts, constant, out, stream_));
  }
}

TEST_P(COperators, Attention) {
  {
    const Operand &q = floats({1, 2, 3, 16}), &k = floats({1, 1, 8, 16}), &v = floats(k.shape),
                  &mask = floats({3, 8}), &lengths = integers({1}, {7}), &out = output(q.shape);
    nn::attention(q, k, v, out, {true, 0.3F, mask, lengths, 4, 2.0F}, {}, stream_);
    const griffin_nn_attention_options options{sizeof options, 1, 4, 0.3F, 2, mask, lengths};
    check(C_CALL(griffin_nn_attention, q, k, v, out, &options, &workspace_, stream_));
  }
  const nn::RaggedAttentionOptions in_cpp{true, 0.3F, 2, 2.0F, 3};
  const griffin_nn_ragged_attention_options options{sizeof options, 1, 2, 0.3F, 2, 3, 0};
  {
    const Operand &q = floats({5, 2, 16}), &k = floats({5, 1, 16}), &v = floats(k.shape),
                  &starts = integers({3}, {0, 1, 5}), &out = output(q.shape);
    nn::ragged_attention(q, k, v, starts, out, in_cpp, {}, stream_);
    check(
        C_CALL(griffin_nn_ragged_attention, q, k, v, starts, out, &options, &workspace_, stream_));
  }
  const Operand &q = floats({4, 2, 16}), &k = floats({3, 16, 1, 16}), &v = floats(k.shape),
                &starts = integers({3}, {0, 1, 4}), &lengths = integers({2}, {20, 5}),
                &table = integers({2, 2}, {2, 0, 1, 0}), &out = output(q.shape);
  nn::paged_attention(q, k, v, starts, lengths, table, out, in_cpp, {}, stream_);
  check(C_CALL(griffin_nn_paged_attention, q, k, v, starts, lengths, table, out, &options,
               &workspace_, stream_));
}

TEST_P(COperators, Sampling) {
  {
    constexpr int kRows = 64;  // So many that any two settings in each other's place would show.
    std::vector<std::int64_t> counting;
    for (int i = 0; i <= kRows; ++i) counting.push_back(i);
    const Operand &logits = floats({kRows, 70}), &seeds = integers({kRows}, counting),
                  &offsets = integers({kRows}, std::vector<std::int64_t>(kRows, 99)),
                  &temperature = filled({kRows}, 0.6F),
                  &top_k = integers({kRows}, std::vector<std::int64_t>(kRows, 30)),
                  &top_p = filled({kRows}, 0.9F), &min_p = filled({kRows}, 0.2F),
                  &penalty = filled({kRows}, 3), &history = integers({kRows}, counting),
                  &starts = integers({kRows + 1}, counting), &out = output({kRows}, DType::int32);
    nn::sample(logits, out,
               {seeds, offsets, temperature, top_k, top_p, min_p, penalty, history, starts}, {},
               stream_);
    const griffin_nn_sample_options options{sizeof options, seeds, offsets, temperature, top_k,
                                            top_p,          min_p, penalty, history,     starts};
    check(C_CALL(griffin_nn_sample, logits, out, &options, &workspace_, stream_));
  }
  const Operand &logits = floats({2, 70}), &tokens = integers({2}, {3, 69}), &out = output({2});
  nn::log_probabilities(logits, tokens, out, stream_);
  check(C_CALL(griffin_nn_log_probabilities, logits, tokens, out, stream_));
}

TEST_P(COperators, WorkspaceSizes) {
  constexpr DType kType = DType::bfloat16;
  constexpr griffin_dtype kSame = GRIFFIN_BFLOAT16;
  std::int64_t size = -1;
  const auto gives = [&](const Invocation& call, std::int64_t expected) {
    check(call);
    EXPECT_EQ(std::exchange(size, -1), expected) << call.name;
  };
  gives(C_CALL(griffin_nn_matmul_workspace_size, 70, 512, 192, kSame, c_device_, &size),
        nn::matmul_workspace_size(70, 512, 192, kType, device()));
  gives(C_CALL(griffin_nn_linear_workspace_size, 70, 512, 192, kSame, c_device_, &size),
        nn::linear_workspace_size(70, 512, 192, kType, device()));
  gives(C_CALL(griffin_nn_input_norm_workspace_size, 70, 512, kSame, &size),
        nn::input_norm_workspace_size(70, 512, kType));
  gives(C_CALL(griffin_nn_ffn_workspace_size, 70, 512, 192, kSame, c_device_, &size),
        nn::ffn_workspace_size(70, 512, 192, kType, device()));
  gives(C_CALL(griffin_nn_swiglu_mlp_workspace_size, 70, 512, 192, kSame, c_device_, &size),
        nn::swiglu_mlp_workspace_size(70, 512, 192, kType, device()));
  gives(C_CALL(griffin_nn_variance_workspace_size, 1 << 24, kSame, c_device_, &size),
        nn::variance_workspace_size(1 << 24, kType, device()));
  gives(C_CALL(griffin_nn_attention_workspace_size, 2, 3, 5, 64, kSame, c_device_, &size),
        nn::attention_workspace_size(2, 3, 5, 64, kType, device()));
  gives(C_CALL(griffin_nn_ragged_attention_workspace_size, 5, 3, 64, kSame, c_device_, &size),
        nn::ragged_attention_workspace_size(5, 3, 64, kType, device()));
  gives(C_CALL(griffin_nn_sample_workspace_size, 5, 50000, c_device_, &size),
        nn::sample_workspace_size(5, 50000, device()));
}

}  // namespace
}  // namespace griffin::test
