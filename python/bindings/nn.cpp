#include "griffin/nn.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "call.h"

namespace griffin::python {
namespace {

using Optional = const std::optional<Array>&;
using Out = const std::optional<Lead>&;

/// Runs `work(result, stream)`, and returns the result's array.
template <class Work>
Lead produce(Call& call, const Dims& shape, Out out, const Work& work) {
  const Call::Result result = call.result(call.lead().dtype, shape, out);
  call.run([&](StreamView stream) { work(result.view, stream); });
  return result.array;
}

const nn::PackedWeight* as_packed(const Weight& weight) {
  return nb::isinstance<nn::PackedWeight>(weight) ? nb::cast<const nn::PackedWeight*>(weight)
                                                  : nullptr;
}

nn::WeightView weight_of(Call& call, const char* name, const Weight& weight) {
  if (const auto* packed = as_packed(weight)) return *packed;
  return call.input(name, weight);
}

nn::GeluApproximation approximation(std::string_view operation, std::string_view text) {
  using enum nn::GeluApproximation;
  return choose<nn::GeluApproximation>(operation, "approximate", text,
                                       {{"none", none}, {"tanh", tanh}});
}

nn::Activation activation_named(std::string_view operation, std::string_view text) {
  using enum nn::Activation;
  return choose<nn::Activation>(
      operation, "activation", text,
      {{"none", none}, {"silu", silu}, {"gelu", gelu}, {"gelu_tanh", gelu_tanh}, {"relu", relu}});
}

nn::NormOptions norm_options(Call& call, float eps, Optional residual, Optional residual_out) {
  nn::NormOptions options{.eps = eps, .residual = call.optional_input("residual", residual)};
  if (residual_out) options.residual_out = call.output("residual_out", *residual_out);
  return options;
}

std::optional<nn::InputNorm> input_norm(Call& call, Optional weight, float eps) {
  if (!weight) return std::nullopt;
  return nn::InputNorm{call.input("norm_weight", *weight), eps};
}

template <class Function>
Lead unary(const char* operation, Function function, const Lead& x, Out out) {
  Call call(operation, "x", x);
  return produce(call, call.lead().shape, out,
                 [&](const auto& result, auto stream) { function(call.lead(), result, stream); });
}

template <class Function>
Lead binary(Call call, Function function, const char* second_name, const Array& second, Out out) {
  const auto operand = call.input(second_name, second);
  return produce(call, call.lead().shape, out, [&](const auto& result, auto stream) {
    function(call.lead(), operand, result, stream);
  });
}

Lead relu(const Lead& x, Out out) { return unary("relu", nn::relu, x, out); }

Lead silu(const Lead& x, Out out) { return unary("silu", nn::silu, x, out); }

Lead softmax(const Lead& x, Out out) { return unary("softmax", nn::softmax, x, out); }

Lead gelu(const Lead& x, std::string_view approximate, Out out) {
  const nn::GeluOptions options{approximation("gelu", approximate)};
  const auto function = [&](const auto& in, const auto& result, auto stream) {
    nn::gelu(in, result, options, stream);
  };
  return unary("gelu", function, x, out);
}

Lead add(const Lead& x, const Array& y, Out out) {
  Call call("add", "x", x);
  const auto addend = call.input("y", y);
  const Dims shape = nn::add_shape(call.lead().shape, addend.shape);
  return produce(call, shape, out, [&](const auto& result, auto stream) {
    nn::add(call.lead(), addend, result, stream);
  });
}

Lead add_bias(const Lead& x, const Array& bias, Out out) {
  return binary({"add_bias", "x", x}, nn::add_bias, "bias", bias, out);
}

Lead silu_mul(const Lead& gate, const Array& up, Out out) {
  return binary({"silu_mul", "gate", gate}, nn::silu_mul, "up", up, out);
}

Lead gelu_tanh_mul(const Lead& gate, const Array& up, Out out) {
  return binary({"gelu_tanh_mul", "gate", gate}, nn::gelu_tanh_mul, "up", up, out);
}

template <class Table>
Lead look_up(Call& call, const Table& table, DType dtype, const Dims& table_shape, Out out) {
  const Dims shape = nn::embedding_shape(call.lead().shape, table_shape);
  const Call::Result result = call.result(dtype, shape, out);
  call.run([&](auto stream) { nn::embedding(call.lead(), table, result.view, stream); });
  return result.array;
}

Lead embedding(const Lead& ids, const Weight& weight, Out out) {
  Call call("embedding", "ids", ids);
  if (const auto* packed = as_packed(weight)) {
    return look_up(call, *packed, packed->dtype(), packed->shape(), out);
  }
  const auto table = call.input("weight", weight);
  return look_up(call, table, table.dtype, table.shape, out);
}

std::vector<float> rope_frequencies(std::int64_t size, double theta, const std::string& type,
                                    double factor, double low, double high, std::int64_t original,
                                    double fast, double slow, bool truncate) {
  return nn::rope_frequencies(size,
                              {theta, type, factor, low, high, original, fast, slow, truncate});
}

Lead rope(const Lead& x, const Array& positions, const Array& frequencies, bool interleaved,
          float scale, Out out) {
  Call call("rope", "x", x);
  const auto at = call.input("positions", positions);
  const auto rates = call.input("frequencies", frequencies);
  const auto pairing = interleaved ? nn::RopePairing::interleaved : nn::RopePairing::halves;
  return produce(call, call.lead().shape, out, [&](const auto& result, auto stream) {
    nn::rope(call.lead(), at, rates, result, nn::RopeOptions{pairing, scale}, stream);
  });
}

void append_kv(const Array& k, const Array& v, const Array& positions, const Array& k_cache,
               const Array& v_cache) {
  Call call("append_kv", "k", k);
  const auto values = call.input("v", v);
  const auto at = call.input("positions", positions);
  const auto all_keys = call.output("k_cache", k_cache);
  const auto all_values = call.output("v_cache", v_cache);
  call.run(
      [&](auto stream) { nn::append_kv(call.lead(), values, at, all_keys, all_values, stream); });
}

Lead variance(const Lead& x, std::int64_t ddof, Out out) {
  Call call("variance", "x", x);
  return produce(call, {}, out, [&](const auto& result, auto stream) {
    nn::variance(call.lead(), result, {.ddof = ddof}, {}, stream);
  });
}

Lead layer_norm(const Lead& x, Optional weight, Optional bias, float eps, Optional residual,
                Optional residual_out, Out out) {
  Call call("layer_norm", "x", x);
  const auto scale = call.optional_input("weight", weight);
  const auto shift = call.optional_input("bias", bias);
  const auto options = norm_options(call, eps, residual, residual_out);
  return produce(call, call.lead().shape, out, [&](const auto& result, auto stream) {
    nn::layer_norm(call.lead(), scale, shift, result, options, stream);
  });
}

Lead rms_norm(const Lead& x, Optional weight, float eps, Optional residual, Optional residual_out,
              Out out) {
  Call call("rms_norm", "x", x);
  const auto scale = call.optional_input("weight", weight);
  const auto options = norm_options(call, eps, residual, residual_out);
  return produce(call, call.lead().shape, out, [&](const auto& result, auto stream) {
    nn::rms_norm(call.lead(), scale, result, options, stream);
  });
}

Lead matmul(const Lead& a, const Array& b, Out out) {
  Call call("matmul", "a", a);
  const auto matrix = call.input("b", b);
  const Dims shape = nn::matmul_shape(call.lead().shape, matrix.shape);
  return produce(call, shape, out, [&](const auto& result, auto stream) {
    nn::matmul(call.lead(), matrix, result, {}, stream);
  });
}

Lead linear(const Lead& x, const Weight& weight, Optional bias, std::string_view activation,
            Optional residual, Optional norm_weight, float norm_eps, Out out) {
  Call call("linear", "x", x);
  const auto matrix = weight_of(call, "weight", weight);
  const auto shift = call.optional_input("bias", bias);
  const nn::LinearOptions options{activation_named("linear", activation),
                                  call.optional_input("residual", residual),
                                  input_norm(call, norm_weight, norm_eps)};
  const Dims shape = nn::linear_shape(call.lead().shape, matrix.shape());
  return produce(call, shape, out, [&](const auto& result, auto stream) {
    nn::linear(call.lead(), matrix, shift, result, options, {}, stream);
  });
}

Lead ffn(const Lead& x, const Weight& w1, Optional b1, const Weight& w2, Optional b2,
         std::string_view activation, std::string_view approximate, Optional residual, Out out) {
  Call call("ffn", "x", x);
  const auto first = weight_of(call, "w1", w1);
  const auto first_bias = call.optional_input("b1", b1);
  const auto second = weight_of(call, "w2", w2);
  const auto second_bias = call.optional_input("b2", b2);
  const nn::FfnOptions options{approximation("ffn", approximate),
                               call.optional_input("residual", residual),
                               activation_named("ffn", activation)};
  return produce(call, call.lead().shape, out, [&](const auto& result, auto stream) {
    nn::ffn(call.lead(), first, first_bias, second, second_bias, result, options, {}, stream);
  });
}

Lead swiglu_mlp(const Lead& x, const Weight& gate, const Weight& up, const Weight& down,
                Optional residual, Optional norm_weight, float norm_eps, Out out) {
  Call call("swiglu_mlp", "x", x);
  const auto gate_view = weight_of(call, "gate", gate);
  const auto up_view = weight_of(call, "up", up);
  const auto down_view = weight_of(call, "down", down);
  const nn::SwigluOptions options{call.optional_input("residual", residual),
                                  input_norm(call, norm_weight, norm_eps)};
  return produce(call, call.lead().shape, out, [&](const auto& result, auto stream) {
    nn::swiglu_mlp(call.lead(), gate_view, up_view, down_view, result, options, {}, stream);
  });
}

std::optional<nn::Rotation> rotation(Call& call, Optional positions, Optional frequencies,
                                     bool interleaved, float scale) {
  if (!positions && !frequencies) return std::nullopt;
  if (!positions || !frequencies)
    fail(call.operation(), "positions and frequencies must be given together");
  return nn::Rotation{
      call.input("positions", *positions),
      call.input("frequencies", *frequencies),
      {interleaved ? nn::RopePairing::interleaved : nn::RopePairing::halves, scale}};
}

Lead qkv_projection(const Lead& x, const Weight& weight, Optional bias, const Array& slots,
                    const Array& k_cache, const Array& v_cache, Optional norm_weight,
                    float norm_eps, Optional positions, Optional frequencies, bool interleaved,
                    float scale, Out out) {
  Call call("qkv_projection", "x", x);
  const auto matrix = weight_of(call, "weight", weight);
  const auto shift = call.optional_input("bias", bias);
  const auto places = call.input("slots", slots);
  const auto keys = call.output("k_cache", k_cache);
  const auto values = call.output("v_cache", v_cache);
  const nn::QkvOptions options{input_norm(call, norm_weight, norm_eps),
                               rotation(call, positions, frequencies, interleaved, scale)};
  // This makes a shape of any operands, and leaves it to the operator to name a wrong one.
  Dims shape = call.lead().shape;
  if (shape.rank() > 0 && matrix.shape().rank() > 0) shape[-1] = matrix.shape()[0];
  return produce(call, shape, out, [&](const auto& result, auto stream) {
    nn::qkv_projection(call.lead(), matrix, shift, places, keys, values, result, options, {},
                       stream);
  });
}

Lead prepare_qkv(const Lead& x, const Array& slots, const Array& k_cache, const Array& v_cache,
                 Optional q_norm_weight, Optional k_norm_weight, float norm_eps, Optional positions,
                 Optional frequencies, bool interleaved, float scale, Out out) {
  if (q_norm_weight.has_value() != k_norm_weight.has_value())
    fail("prepare_qkv", "q_norm_weight and k_norm_weight must be given together");
  Call call("prepare_qkv", "x", x);
  const auto places = call.input("slots", slots);
  const auto keys = call.output("k_cache", k_cache);
  const auto values = call.output("v_cache", v_cache);
  nn::PrepareQkvOptions options{.rotation =
                                    rotation(call, positions, frequencies, interleaved, scale)};
  if (q_norm_weight && k_norm_weight) {
    options.norms = nn::HeadNorms{call.input("q_norm_weight", *q_norm_weight),
                                  call.input("k_norm_weight", *k_norm_weight), norm_eps};
  }
  return produce(call, call.lead().shape, out, [&](const auto& result, auto stream) {
    nn::prepare_qkv(call.lead(), places, keys, values, result, options, stream);
  });
}

Lead attention(const Lead& q, const Array& k, const Array& v, bool causal,
               std::optional<float> scale, Optional mask, Optional key_lengths,
               std::optional<std::int64_t> window, std::optional<float> softcap, Out out) {
  Call call("attention", "q", q);
  const auto keys = call.input("k", k);
  const auto values = call.input("v", v);
  const nn::AttentionOptions options{.causal = causal,
                                     .scale = scale,
                                     .mask = call.optional_input("mask", mask),
                                     .key_lengths = call.optional_input("key_lengths", key_lengths),
                                     .window = window,
                                     .softcap = softcap};
  const Dims shape = nn::attention_shape(call.lead().shape, keys.shape, values.shape);
  return produce(call, shape, out, [&](const auto& result, auto stream) {
    nn::attention(call.lead(), keys, values, result, options, {}, stream);
  });
}

void pack(nn::PackedWeight* self, const Array& weight, std::optional<std::string_view> quantize,
          std::optional<std::int64_t> group, bool zero_points, bool fp8_activations) {
  const Call call("PackedWeight", "weight", weight);
  std::optional<nn::QuantizeOptions> options;
  if (quantize) {
    using enum nn::Scheme;
    options = {choose<nn::Scheme>("PackedWeight", "quantize", *quantize,
                                  {{"int8", int8}, {"int4", int4}, {"fp8", fp8}}),
               group, zero_points, fp8_activations};
  } else if (group || zero_points || fp8_activations) {
    fail("PackedWeight", "group, zero_points and fp8_activations need quantize, which is None");
  }
  std::optional<nn::PackedWeight> packed;
  call.run([&](StreamView stream) {
    packed = options ? nn::PackedWeight::quantize(call.lead(), *options, stream)
                     : nn::PackedWeight(call.lead(), stream);
    synchronize(packed->device(), stream);  // Any stream may use it next.
  });
  new (self) nn::PackedWeight(std::move(packed).value());
}

Lead dequantize(const nn::PackedWeight& weight, const Lead& out) {
  Call call("dequantize", "out", out);
  return produce(call, weight.shape(), out,
                 [&](const auto& result, auto stream) { nn::dequantize(weight, result, stream); });
}

std::optional<std::string> scheme_of(const nn::PackedWeight& weight) {
  const std::optional<nn::Quantization> format = weight.quantization();
  return format ? std::optional(to_string(format->scheme)) : std::nullopt;
}

void bind_packed_weight(nb::module_& module) {
  using Packed = const nn::PackedWeight&;
  nb::class_<nn::PackedWeight>(module, "PackedWeight")
      .def("__init__", pack)
      .def_prop_ro("quantization", scheme_of)
      .def_prop_ro(
          "shape",
          [](Packed self) {
            return nb::typed<nb::tuple, int, int>(nb::make_tuple(self.shape()[0], self.shape()[1]));
          })
      .def_prop_ro("dtype", [](Packed self) { return to_string(self.dtype()); })
      .def_prop_ro("device", [](Packed self) { return to_string(self.device()); })
      .def_prop_ro("nbytes", &nn::PackedWeight::size);
  module.def("dequantize", dequantize);
}

}  // namespace

void bind_nn(nb::module_& module) {
  bind_packed_weight(module);
  module.def("relu", relu)
      .def("silu", silu)
      .def("gelu", gelu)
      .def("add", add)
      .def("add_bias", add_bias)
      .def("silu_mul", silu_mul)
      .def("gelu_tanh_mul", gelu_tanh_mul)
      .def("embedding", embedding)
      .def("rope_frequencies", rope_frequencies)
      .def("rope", rope)
      .def("append_kv", append_kv)
      .def("variance", variance)
      .def("layer_norm", layer_norm)
      .def("rms_norm", rms_norm)
      .def("softmax", softmax)
      .def("matmul", matmul)
      .def("linear", linear)
      .def("ffn", ffn)
      .def("swiglu_mlp", swiglu_mlp)
      .def("qkv_projection", qkv_projection)
      .def("prepare_qkv", prepare_qkv)
      .def("attention", attention);
}

}  // namespace griffin::python
