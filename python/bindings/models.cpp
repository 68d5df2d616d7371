#include "griffin/models.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace griffin::python {
namespace {

namespace nb = nanobind;

using models::Engine;
using models::GenerateOptions;
using models::Generation;
using models::Model;
using models::Token;
using models::Update;
using Tokens = std::vector<Token>;
using TokenPairs = std::vector<std::pair<Tokens, Tokens>>;
using FloatRows = nb::ndarray<nb::numpy, float, nb::ndim<2>>;
/// It returns true to stop.
using OnToken = nb::typed<nb::callable, bool(Token)>;
using OnFinish = nb::typed<nb::callable, nb::object(std::int64_t, Generation)>;

/// Paths come as bytes, since they need not be UTF-8.
std::string path_of(const nb::bytes& path) { return {path.c_str(), path.size()}; }

template <class Work>
auto result_without_gil(const Work& work) {
  std::optional<decltype(work())> result;
  run_interruptibly([&](const WithoutGil& /*released*/) { result.emplace(work()); });
  return std::move(result).value();
}

FloatRows to_rows(std::vector<float> values, std::size_t rows, std::int64_t columns) {
  using Values = std::vector<float>;
  auto owned = std::make_unique<Values>(std::move(values));
  float* const data = owned->data();
  const nb::capsule owner(owned.release(),
                          [](void* held) noexcept { delete static_cast<Values*>(held); });
  return {data, {rows, static_cast<std::size_t>(columns)}, owner};
}

std::string reason_name(models::FinishReason reason) {
  constexpr const char* kNames[] = {"end_token", "max_new_tokens", "context_full", "cancelled",
                                    "failed"};
  return kNames[static_cast<int>(reason)];
}

/// The message and the code.
template <class Outcome>
std::optional<std::pair<std::string, int>> error_of(const Outcome& outcome) {
  if (!outcome.error) return std::nullopt;
  return std::pair(outcome.error->what(), static_cast<int>(outcome.error->code()));
}

Model load(const nb::bytes& folder, const std::string& device, const std::string& dtype,
           std::optional<std::int64_t> max_context, double cache_share,
           std::optional<std::int64_t> max_cache_tokens, std::int64_t max_batch,
           bool reuse_prefixes, const std::optional<std::string>& quantize, bool fp8_activations) {
  const std::string path = path_of(folder);
  const auto type = choose<std::optional<DType>>("load", "dtype", dtype,
                                                 {{"float32", DType::float32},
                                                  {"float16", DType::float16},
                                                  {"bfloat16", DType::bfloat16},
                                                  {"auto", std::nullopt}});
  std::optional<nn::QuantizeOptions> quantization;
  if (quantize) {
    quantization = {.scheme = nn::parse_scheme(*quantize).value(),
                    .fp8_activations = fp8_activations};
  }
  return result_without_gil([&] {
    return Model(path, {Device::parse(device), type, max_context, cache_share, max_cache_tokens,
                        max_batch, reuse_prefixes, quantization});
  });
}

FloatRows logits(Model& model, const Tokens& tokens) {
  return to_rows(result_without_gil([&] { return model.logits(tokens); }), tokens.size(),
                 model.info().vocabulary_size);
}

void pass_tokens_on(GenerateOptions& options, const OnToken& on_token, const WithoutGil& released) {
  const auto stops = std::make_shared<bool>(false);
  options.on_token = [&, stops](Token token) {
    released.with_gil([&] { *stops = nb::cast<bool>(on_token(token)); });
  };
  options.should_stop = [stops] { return *stops; };
}

Generation complete(Model& model, const Tokens& prompt, GenerateOptions options,
                    const std::optional<OnToken>& on_token) {
  Generation result;
  run_interruptibly([&](const WithoutGil& released) {
    if (on_token) pass_tokens_on(options, *on_token, released);
    result = model.complete(prompt, options);
  });
  return result;
}

void generate_batch(Model& model, std::vector<Tokens> prompts, std::vector<GenerateOptions> options,
                    const std::map<std::size_t, OnToken>& on_tokens, const OnFinish& on_finish) {
  run_interruptibly([&](const WithoutGil& released) {
    for (const auto& [index, on_token] : on_tokens)
      pass_tokens_on(options.at(index), on_token, released);
    std::vector<models::Request> requests;
    for (std::size_t i = 0; i < prompts.size(); ++i) {
      requests.push_back({std::move(prompts[i]), std::move(options.at(i))});
    }
    model.generate_batch(requests, [&](std::int64_t index, const Generation& result) {
      released.with_gil([&] { on_finish(index, Generation(result)); });
    });
  });
}

template <class Pair>
std::vector<Pair> to_structs(TokenPairs pairs) {
  std::vector<Pair> structs;
  for (auto& [first, second] : pairs) structs.push_back({std::move(first), std::move(second)});
  return structs;
}

std::vector<models::Score> score(Model& model, TokenPairs pairs) {
  return result_without_gil(
      [&] { return model.score(to_structs<models::Continuation>(std::move(pairs))); });
}

FloatRows embed(Model& model, const std::vector<Tokens>& texts) {
  return to_rows(result_without_gil([&] { return model.embed(texts); }), texts.size(),
                 model.info().embedding_size);
}

std::vector<models::Ranked> rank(Model& model, TokenPairs pairs) {
  return result_without_gil(
      [&] { return model.rank(to_structs<models::TextPair>(std::move(pairs))); });
}

/// It adds to the caller's list, so that a KeyboardInterrupt at its return loses nothing.
void step(Engine& engine, nb::typed<nb::list, Update> updates) {
  run_interruptibly([&](const WithoutGil& released) {
    std::vector<Update> news = engine.step();
    released.with_gil([&] {
      for (Update& update : news) updates.append(std::move(update));
    });
  });
}

void bind_model_records(nb::module_& module) {
  using models::CacheUsage;
  using models::ModelInfo;
  nb::class_<ModelInfo>(module, "ModelInfo")
      .def_ro("model_type", &ModelInfo::model_type)
      .def_prop_ro("device", [](const ModelInfo& info) { return to_string(info.device); })
      .def_prop_ro("dtype", [](const ModelInfo& info) { return to_string(info.dtype); })
      .def_ro("vocabulary_size", &ModelInfo::vocabulary_size)
      .def_ro("max_context", &ModelInfo::max_context)
      .def_ro("end_tokens", &ModelInfo::end_tokens)
      .def_ro("weight_bytes", &ModelInfo::weight_bytes)
      .def_ro("cache_bytes", &ModelInfo::cache_bytes)
      .def_ro("max_cache_tokens", &ModelInfo::max_cache_tokens)
      .def_ro("embedding_size", &ModelInfo::embedding_size)
      .def_prop_ro("quantization", [](const ModelInfo& info) {
        std::vector<std::string> names;
        for (const nn::Scheme scheme : info.quantization) names.push_back(to_string(scheme));
        return names;
      });
  nb::class_<CacheUsage>(module, "CacheUsage")
      .def_ro("bytes", &CacheUsage::bytes)
      .def_ro("tokens", &CacheUsage::tokens)
      .def_ro("tokens_in_use", &CacheUsage::tokens_in_use)
      .def_ro("reused_tokens", &CacheUsage::reused_tokens)
      .def_ro("preemptions", &CacheUsage::preemptions);
  nb::class_<GenerateOptions>(module, "GenerateOptions")
      .def(nb::init())
      .def_rw("max_new_tokens", &GenerateOptions::max_new_tokens)
      .def_rw("temperature", &GenerateOptions::temperature)
      .def_rw("top_k", &GenerateOptions::top_k)
      .def_rw("top_p", &GenerateOptions::top_p)
      .def_rw("min_p", &GenerateOptions::min_p)
      .def_rw("repetition_penalty", &GenerateOptions::repetition_penalty)
      .def_rw("seed", &GenerateOptions::seed)
      .def_rw("end_tokens", &GenerateOptions::end_tokens)
      .def_rw("log_probabilities", &GenerateOptions::log_probabilities);
  nb::class_<Generation>(module, "Generation")
      .def_ro("tokens", &Generation::tokens)
      .def_ro("log_probabilities", &Generation::log_probabilities)
      .def_prop_ro("finish_reason",
                   [](const Generation& self) { return reason_name(self.finish_reason); })
      .def_prop_ro("error", error_of<Generation>);
  nb::class_<Update>(module, "Update")
      .def_ro("request", &Update::request)
      .def_ro("token", &Update::token)
      .def_ro("log_probability", &Update::log_probability)
      .def_prop_ro("finish_reason",
                   [](const Update& self) {
                     return self.finish_reason ? std::optional(reason_name(*self.finish_reason))
                                               : std::nullopt;
                   })
      .def_prop_ro("error", error_of<Update>);
  nb::class_<models::Score>(module, "Score")
      .def_ro("log_likelihood", &models::Score::log_likelihood)
      .def_ro("log_probabilities", &models::Score::log_probabilities)
      .def_ro("is_greedy", &models::Score::is_greedy);
  nb::class_<models::Ranked>(module, "Ranked")
      .def_ro("index", &models::Ranked::index)
      .def_ro("score", &models::Ranked::score);
}

}  // namespace

void bind_models(nb::module_& module) {
  bind_model_records(module);
  nb::class_<Model>(module, "Model")
      .def("info", &Model::info, nb::rv_policy::copy)
      .def("cache_usage",
           [](Model& model) { return result_without_gil([&] { return model.cache_usage(); }); })
      .def("logits", logits)
      .def("complete", complete)
      .def("generate_batch", generate_batch)
      .def("score", score)
      .def("embed", embed)
      .def("rank", rank);
  nb::class_<Engine>(module, "Engine")
      .def(nb::init<const Model&>())
      .def("add",
           [](Engine& engine, const Tokens& prompt, const GenerateOptions& options) {
             return result_without_gil([&] { return engine.add(prompt, options); });
           })
      .def("step", step)
      .def("cancel", [](Engine& engine, std::int64_t request) {
        run_interruptibly([&](const WithoutGil& /*released*/) { engine.cancel(request); });
      });
  module.def("load_model", load);
  module.def("gguf_metadata", [](const nb::bytes& file) {
    const std::string path = path_of(file);
    return result_without_gil([&] { return models::gguf_metadata(path); });
  });
  module.def("check_config",
             [](const nb::bytes& folder) { models::check_config(path_of(folder)); });
}

}  // namespace griffin::python
