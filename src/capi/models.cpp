#include "griffin/c/models.h"

#include <algorithm>
#include <string>
#include <vector>

#include "capi/call.h"
#include "capi/requests.h"
#include "capi/weights.h"
#include "core/fail.h"
#include "griffin/models.h"

namespace griffin::capi {
namespace {

using Generations = std::vector<models::Generation>;
using Texts = std::vector<std::vector<models::Token>>;

models::Model& model_of(Call call, const griffin_model* model) {
  return call.object<models::Model>("model", model);
}

models::LoadOptions options_of(Call call, const griffin_load_options* options) {
  const griffin_load_options given = call.read("options", options);
  models::LoadOptions result{.device = call.device("options.device", given.device),
                             .max_context = unless_zero(given.max_context),
                             .max_cache_tokens = unless_zero(given.max_cache_tokens),
                             .reuse_prefixes = given.no_prefix_reuse == 0};
  if (given.dtype != 0) result.dtype = call.dtype("options.dtype", given.dtype);
  if (given.cache_share != 0) result.cache_share = given.cache_share;
  if (given.max_batch != 0) result.max_batch = given.max_batch;
  if (given.quantize != GRIFFIN_NN_NOT_QUANTIZED) {
    result.quantize = quantize_options_of(call, given.quantize, given.quantize_options);
  } else if (given.quantize_options != nullptr) {
    core::fail(call.function(), "options.quantize_options is set, but options.quantize is not");
  }
  return result;
}

Texts texts_of(Call call, Call::Name name, const griffin_tokens* texts, std::int64_t count) {
  Texts result;
  for (const griffin_tokens text : call.array(name, texts, count)) {
    result.push_back(tokens_of(call, name, text));
  }
  return result;
}

griffin_tokens view_of(const std::vector<models::Token>& tokens) {
  return {tokens.data(), std::ssize(tokens)};
}

}  // namespace

extern "C" {

griffin_status griffin_model_check_config(const char* folder) {
  return guard(__func__, [&](Call call) { models::check_config(call.text("folder", folder)); });
}

griffin_status griffin_model_load(const char* folder, const griffin_load_options* options,
                                  griffin_model** model) {
  return guard(__func__, [&](Call call) {
    auto& result = call.new_handle("model", model);
    make_handle<models::Model>(result, call.text("folder", folder), options_of(call, options));
  });
}

griffin_status griffin_model_free(griffin_model* model) {
  return guard(__func__, [&](Call call) { call.destroy<models::Model>("model", model); });
}

griffin_status griffin_gguf_metadata(const char* path, griffin_buffer** json) {
  return guard(__func__, [&](Call call) {
    auto& result = call.new_handle("json", json);
    const std::string text = models::gguf_metadata(call.text("path", path));
    Buffer memory(std::ssize(text) + 1);
    std::copy_n(text.c_str(), memory.size(), static_cast<char*>(memory.data()));
    make_handle<Buffer>(result, std::move(memory));
  });
}

griffin_status griffin_model_get_info(const griffin_model* model, griffin_model_info* info) {
  return guard(__func__, [&](Call call) {
    const models::ModelInfo& known = model_of(call, model).info();
    std::uint64_t schemes = 0;
    for (const nn::Scheme scheme : known.quantization) schemes |= std::uint64_t{1} << to_c(scheme);
    call.write("info", info,
               {.struct_size = 0,
                .model_type = known.model_type.c_str(),
                .device = to_c(known.device),
                .dtype = to_c(known.dtype),
                .is_encoder = known.embedding_size > 0,
                .vocabulary_size = known.vocabulary_size,
                .max_context = known.max_context,
                .end_tokens = view_of(known.end_tokens),
                .weight_bytes = known.weight_bytes,
                .cache_bytes = known.cache_bytes,
                .max_cache_tokens = known.max_cache_tokens,
                .embedding_size = known.embedding_size,
                .schemes = schemes});
  });
}

griffin_status griffin_model_get_cache_usage(griffin_model* model, griffin_cache_usage* usage) {
  return guard(__func__, [&](Call call) {
    const models::CacheUsage known = model_of(call, model).cache_usage();
    call.write("usage", usage,
               {.struct_size = 0,
                .bytes = known.bytes,
                .tokens = known.tokens,
                .tokens_in_use = known.tokens_in_use,
                .reused_tokens = known.reused_tokens,
                .preemptions = known.preemptions});
  });
}

griffin_status griffin_model_logits(griffin_model* model, const griffin_tokens* tokens,
                                    const griffin_tensor* out) {
  return guard(__func__, [&](Call call) {
    models::Model& object = model_of(call, model);
    const auto text = tokens_of(call, "tokens", call.required("tokens", tokens));
    float* const result =
        call.host_floats("out", out, {std::ssize(text), object.info().vocabulary_size});
    std::ranges::copy(object.logits(text), result);
  });
}

griffin_status griffin_model_generate(griffin_model* model, const griffin_request* request,
                                      griffin_generations** generations) {
  return guard(__func__, [&](Call call) {
    auto& result = call.new_handle("generations", generations);
    const auto [prompt, options] = request_of(call, call.required("request", request));
    make_handle<Generations>(result, 1, model_of(call, model).complete(prompt, options));
  });
}

griffin_status griffin_model_generate_batch(griffin_model* model, const griffin_request* requests,
                                            int64_t count, griffin_generations** generations) {
  return guard(__func__, [&](Call call) {
    auto& result = call.new_handle("generations", generations);
    std::vector<models::Request> all;
    for (const griffin_request& request : call.array("requests", requests, count)) {
      const std::string place = fmt::format("{}: request {}", call.function(), all.size());
      all.push_back(request_of(Call(place.c_str()), request));
    }
    make_handle<Generations>(result, model_of(call, model).generate_batch(all));
  });
}

griffin_status griffin_generations_get(const griffin_generations* generations, int64_t index,
                                       griffin_generation* generation) {
  return guard(__func__, [&](Call call) {
    const auto& all = call.object<Generations>("generations", generations);
    call.check_range("index", index, 0, std::ssize(all) - 1);
    const auto& [tokens, log_probabilities, finish_reason, error] = all[index];
    call.write("generation", generation,
               {.struct_size = 0,
                .tokens = view_of(tokens),
                .log_probabilities = log_probabilities.empty() ? nullptr : log_probabilities.data(),
                .finish_reason = to_c(finish_reason),
                .status = error ? status_of(*error) : GRIFFIN_OK,
                .error = error ? error->what() : nullptr});
  });
}

griffin_status griffin_generations_free(griffin_generations* generations) {
  return guard(__func__, [&](Call call) { call.destroy<Generations>("generations", generations); });
}

griffin_status griffin_model_score(griffin_model* model, const griffin_tokens* contexts,
                                   const griffin_tokens* continuations, int64_t count,
                                   double* log_likelihoods, uint8_t* is_greedy,
                                   const griffin_tensor* log_probabilities) {
  return guard(__func__, [&](Call call) {
    Texts starts = texts_of(call, "contexts", contexts, count);
    Texts ends = texts_of(call, "continuations", continuations, count);
    const std::span sums = call.array("log_likelihoods", log_likelihoods, count);
    std::vector<models::Continuation> pairs;
    std::int64_t tokens = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      tokens += continuations[i].count;
      pairs.push_back({std::move(starts[i]), std::move(ends[i])});
    }
    float* each = log_probabilities == nullptr
                      ? nullptr
                      : call.host_floats("log_probabilities", log_probabilities, {tokens});
    const std::vector<models::Score> scores = model_of(call, model).score(pairs);
    for (std::int64_t i = 0; i < count; ++i) {
      sums[i] = scores[i].log_likelihood;
      if (is_greedy != nullptr) is_greedy[i] = scores[i].is_greedy ? 1 : 0;
      if (each != nullptr) each = std::ranges::copy(scores[i].log_probabilities, each).out;
    }
  });
}

griffin_status griffin_model_embed(griffin_model* model, const griffin_tokens* texts, int64_t count,
                                   const griffin_tensor* out) {
  return guard(__func__, [&](Call call) {
    models::Model& object = model_of(call, model);
    const Texts all = texts_of(call, "texts", texts, count);
    const std::int64_t size = object.info().embedding_size;
    // A model that is no encoder has no size to check, and its own refusal says why.
    float* const result = size == 0 ? nullptr : call.host_floats("out", out, {count, size});
    std::ranges::copy(object.embed(all), result);
  });
}

griffin_status griffin_model_rank(griffin_model* model, const griffin_tokens* pairs,
                                  const griffin_tokens* types, int64_t count, int64_t* indices,
                                  float* scores) {
  return guard(__func__, [&](Call call) {
    Texts texts = texts_of(call, "pairs", pairs, count);
    Texts kinds = types == nullptr ? Texts(count) : texts_of(call, "types", types, count);
    const std::span places = call.array("indices", indices, count);
    const std::span values = call.array("scores", scores, count);
    std::vector<models::TextPair> all;
    for (std::int64_t i = 0; i < count; ++i) {
      all.push_back({std::move(texts[i]), std::move(kinds[i])});
    }
    const std::vector<models::Ranked> ranking = model_of(call, model).rank(all);
    for (std::int64_t i = 0; i < count; ++i) {
      places[i] = ranking[i].index;
      values[i] = ranking[i].score;
    }
  });
}

}  // extern "C"
}  // namespace griffin::capi
