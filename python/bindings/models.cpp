#include "griffin/models.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace griffin::python {
namespace {

namespace nb = nanobind;

using models::Model;
using models::ModelInfo;
using models::Token;
using Logits = nb::ndarray<nb::numpy, float, nb::ndim<2>>;
using OnToken = nb::typed<nb::callable, nb::object(Token)>;

/// Paths come as bytes, since they need not be UTF-8.
std::string path_of(const nb::bytes& path) { return {path.c_str(), path.size()}; }

Model load(const nb::bytes& folder, const std::string& device, const std::string& dtype,
           std::optional<std::int64_t> max_context) {
  const std::string path = path_of(folder);
  const auto type = choose<std::optional<DType>>("load", "dtype", dtype,
                                                 {{"float32", DType::float32},
                                                  {"float16", DType::float16},
                                                  {"bfloat16", DType::bfloat16},
                                                  {"auto", std::nullopt}});
  std::optional<Model> model;
  run_interruptibly([&](const WithoutGil& /*released*/) {
    model.emplace(path,
                  models::LoadOptions{
                      .device = Device::parse(device), .dtype = type, .max_context = max_context});
  });
  return std::move(model).value();
}

Logits logits(Model& model, const std::vector<Token>& tokens) {
  using Values = std::vector<float>;
  auto values = std::make_unique<Values>();
  run_interruptibly([&](const WithoutGil& /*released*/) { *values = model.logits(tokens); });
  float* const data = values->data();
  const nb::capsule owner(values.release(),
                          [](void* owned) noexcept { delete static_cast<Values*>(owned); });
  return {data, {tokens.size(), static_cast<std::size_t>(model.info().vocabulary_size)}, owner};
}

std::vector<Token> generate(Model& model, const std::vector<Token>& prompt,
                            std::int64_t max_new_tokens, std::optional<float> temperature,
                            std::optional<float> top_p, std::optional<std::uint64_t> seed,
                            const std::vector<Token>& end_tokens, const OnToken& on_token) {
  std::vector<Token> tokens;
  run_interruptibly([&](const WithoutGil& released) {
    const auto pass_on = [&](Token token) { released.with_gil([&] { on_token(token); }); };
    tokens = model.generate(prompt, {.max_new_tokens = max_new_tokens,
                                     .temperature = temperature,
                                     .top_p = top_p,
                                     .seed = seed,
                                     .on_token = pass_on,
                                     .end_tokens = end_tokens});
  });
  return tokens;
}

}  // namespace

void bind_models(nb::module_& module) {
  nb::class_<ModelInfo>(module, "ModelInfo")
      .def_ro("model_type", &ModelInfo::model_type)
      .def_prop_ro("device", [](const ModelInfo& info) { return to_string(info.device); })
      .def_prop_ro("dtype", [](const ModelInfo& info) { return to_string(info.dtype); })
      .def_ro("vocabulary_size", &ModelInfo::vocabulary_size)
      .def_ro("max_context", &ModelInfo::max_context)
      .def_ro("end_tokens", &ModelInfo::end_tokens)
      .def_ro("weight_bytes", &ModelInfo::weight_bytes)
      .def_ro("cache_bytes", &ModelInfo::cache_bytes);
  nb::class_<Model>(module, "Model")
      .def("info", &Model::info, nb::rv_policy::copy)
      .def("logits", logits)
      .def("generate", generate);
  module.def("load_model", load);
  module.def("check_config",
             [](const nb::bytes& folder) { models::check_config(path_of(folder)); });
}

}  // namespace griffin::python
