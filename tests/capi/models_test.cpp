#include "griffin/models.h"

#include <cmath>
#include <fstream>
#include <stdexcept>

#include "capi/fixture.h"
#include "models/tiny_model.h"

namespace griffin::test {
namespace {

using Tokens = std::vector<models::Token>;

griffin_tokens view_of(const Tokens& tokens) { return {tokens.data(), std::ssize(tokens)}; }
Tokens copy_of(griffin_tokens tokens) { return {tokens.data, tokens.data + tokens.count}; }

/// The same tiny model, loaded through each API. Prefixes are not reused, so calls repeat exactly.
class CModels : public CTest {
 protected:
  void load(Family family, const std::optional<nn::QuantizeOptions>& quantize = {}) {
    files_.emplace(family);
    in_cpp_.emplace(files_->folder(), models::LoadOptions{.device = device(),
                                                          .max_context = 40,
                                                          .max_cache_tokens = 512,
                                                          .reuse_prefixes = false,
                                                          .quantize = quantize});
    load_options_.device = c_device_;
    load_options_.max_context = 40;
    load_options_.max_cache_tokens = 512;
    load_options_.no_prefix_reuse = 1;
    expect_ok(griffin_model_load(files_->folder().c_str(), &load_options_, &model_));
  }

  void TearDown() override {
    expect_ok(griffin_generations_free(results_));
    expect_ok(griffin_model_free(model_));
    CTest::TearDown();
  }

  griffin_generation result(std::int64_t index) {
    auto generation = sized<griffin_generation>();
    expect_ok(griffin_generations_get(results_, index, &generation));
    return generation;
  }

  griffin_status generate(const griffin_request& request) {
    expect_ok(griffin_generations_free(results_));
    return griffin_model_generate(model_, &request, &results_);
  }

  const Operand& holding(const Dims& shape, const std::vector<float>& values) {
    const Operand& out = output(shape, DType::float32, Device::cpu());
    std::ranges::copy(values, static_cast<float*>(out.data));
    return out;
  }

  const Tokens prompt_{5, 17, 99, 3};
  const Tokens other_{8, 8, 1};
  std::optional<TinyModel> files_;
  std::optional<models::Model> in_cpp_;
  griffin_load_options load_options_ = sized<griffin_load_options>();
  griffin_model* model_ = nullptr;
  griffin_generations* results_ = nullptr;
};
GRIFFIN_ON_EVERY_DEVICE(CModels);

TEST_P(CModels, Load) {
  load(Family::llama);
  const char* const folder = files_->folder().c_str();
  check(C_CALL(griffin_model_check_config, folder));
  auto info = sized<griffin_model_info>();
  check(C_CALL(griffin_model_get_info, model_, &info));
  const models::ModelInfo& known = in_cpp_->info();
  EXPECT_STREQ(info.model_type, "llama");
  EXPECT_TRUE(info.device.type == c_device_.type && info.dtype == GRIFFIN_FLOAT32 &&
              !info.is_encoder);
  EXPECT_TRUE(std::tie(info.vocabulary_size, info.max_context, info.weight_bytes, info.cache_bytes,
                       info.max_cache_tokens) == std::tie(known.vocabulary_size, known.max_context,
                                                          known.weight_bytes, known.cache_bytes,
                                                          known.max_cache_tokens));
  EXPECT_TRUE(copy_of(info.end_tokens) == known.end_tokens);

  griffin_model* made = nullptr;
  load_options_.dtype = GRIFFIN_BFLOAT16;
  expect_ok(griffin_model_load(folder, &load_options_, &made));
  expect_ok(griffin_model_get_info(made, &info));
  EXPECT_EQ(info.dtype, GRIFFIN_BFLOAT16);
  expect_ok(griffin_model_free(std::exchange(made, nullptr)));
  check(C_CALL(griffin_model_load, folder, &load_options_, &made),
        {.after = [&] { griffin_model_free(std::exchange(made, nullptr)); }});

  load_options_.max_batch = -1;
  expect_error(griffin_model_load(folder, &load_options_, &made), "max_batch is -1");
  load_options_.max_batch = 0, load_options_.cache_share = 2;
  expect_error(griffin_model_load(folder, &load_options_, &made), "cache_share is 2");

  made = model_;
  expect_error(griffin_model_load("no such folder", nullptr, &made), "config.json",
               GRIFFIN_ERROR_IO);
  EXPECT_EQ(made, nullptr);
  std::ofstream(files_->folder() / "config.json") << "{";
  expect_error(griffin_model_check_config(folder), "config.json", GRIFFIN_ERROR_INVALID_DATA);
}

TEST_P(CModels, Quantize) {
  const griffin_nn_quantize_options options{sizeof options, 64, 1, 0};
  load_options_.quantize = GRIFFIN_NN_INT4;
  load_options_.quantize_options = &options;
  load(Family::llama, {{nn::Scheme::int4, 64, true}});
  auto info = sized<griffin_model_info>();
  expect_ok(griffin_model_get_info(model_, &info));
  EXPECT_EQ(info.schemes, 1 << GRIFFIN_NN_INT4 | 1 << GRIFFIN_NN_INT8);  // The head is int8.
  const griffin_tokens text = view_of(prompt_);
  check(C_CALL(griffin_model_logits, model_, &text,
               holding({4, TinyModel::kVocabulary}, in_cpp_->logits(prompt_))));

  griffin_model* made = nullptr;
  load_options_.quantize = GRIFFIN_NN_NOT_QUANTIZED;
  expect_error(griffin_model_load(files_->folder().c_str(), &load_options_, &made),
               "but options.quantize is not");
}

TEST_P(CModels, GgufMetadata) {
  files_.emplace(Family::llama);
  const std::string path = files_->folder() / "one-key.gguf";
  // Version 3, no tensors, and the key "k" with the uint8 7.
  constexpr char kFile[64] =
      "GGUF\3\0\0\0"
      "\0\0\0\0\0\0\0\0"
      "\1\0\0\0\0\0\0\0"
      "\1\0\0\0\0\0\0\0k"
      "\0\0\0\0\7";
  std::ofstream(path).write(kFile, sizeof kFile);
  griffin_buffer* json = nullptr;
  check(C_CALL(griffin_gguf_metadata, path.c_str(), &json),
        {.after = [&] { griffin_buffer_free(std::exchange(json, nullptr)); }});
  void* text = nullptr;
  expect_ok(griffin_gguf_metadata(path.c_str(), &json));
  expect_ok(griffin_buffer_data(json, &text));
  EXPECT_STREQ(static_cast<const char*>(text), R"({"k":7})");
  expect_ok(griffin_buffer_free(json));
}

TEST_P(CModels, LogitsAndScores) {
  load(Family::llama);
  const griffin_tokens texts[] = {view_of(prompt_), view_of(other_), view_of(other_)};
  check(C_CALL(griffin_model_logits, model_, texts,
               holding({4, TinyModel::kVocabulary}, in_cpp_->logits(prompt_))));

  const Tokens likeliest = in_cpp_->generate(other_, {.max_new_tokens = 2});
  const griffin_tokens ends[] = {view_of(other_), view_of(likeliest)};
  const auto scores =
      in_cpp_->score(std::vector<models::Continuation>{{prompt_, other_}, {other_, likeliest}});
  std::vector<float> each = scores[0].log_probabilities;
  for (const float value : scores[1].log_probabilities) each.push_back(value);
  double sums[2] = {};
  std::uint8_t is_greedy[2] = {9, 9};
  check(C_CALL(griffin_model_score, model_, texts, ends, 2, sums, is_greedy, holding({5}, each)),
        {{5, 6}});
  EXPECT_TRUE(sums[0] == scores[0].log_likelihood && sums[1] == scores[1].log_likelihood);
  EXPECT_TRUE(is_greedy[0] == 0 && is_greedy[1] == 1);
  expect_error(griffin_model_embed(model_, texts, 2, holding({5}, each)), "needs an encoder",
               GRIFFIN_ERROR_UNSUPPORTED);
}

TEST_P(CModels, Generate) {
  load(Family::llama);
  griffin_generate_options options{
      sizeof options, 0.7F, 0.9F, 20, 0.1F, 1.3F, 1, 1, 0, {}, {}, {}, {}};
  griffin_request request{view_of(prompt_), 12, &options};
  const models::Generation sampled =
      in_cpp_->complete(prompt_, {12, 0.7F, 0.9F, 0, {}, {}, {}, 20, 0.1F, 1.3F, true});
  expect_ok(generate(request));
  griffin_generation generation = result(0);
  EXPECT_TRUE(copy_of(generation.tokens) == sampled.tokens);
  EXPECT_TRUE(
      std::ranges::equal(std::span(generation.log_probabilities, 12), sampled.log_probabilities));
  EXPECT_TRUE(generation.finish_reason == GRIFFIN_FINISH_MAX_NEW_TOKENS &&
              generation.error == nullptr);
  check(C_CALL(griffin_generations_get, results_, 0, &generation));
  expect_error(griffin_generations_get(results_, 1, &generation), "index is 1");

  options.end_tokens = {sampled.tokens.data(), 1};
  expect_ok(generate(request));
  EXPECT_EQ(result(0).finish_reason, GRIFFIN_FINISH_END_TOKEN);

  // Options from an earlier release end before the temperature.
  options.struct_size = sizeof(std::size_t);
  request.max_new_tokens = 100;
  expect_ok(generate(request));
  EXPECT_TRUE(copy_of(result(0).tokens) == in_cpp_->complete(prompt_).tokens);
  EXPECT_TRUE(result(0).finish_reason == GRIFFIN_FINISH_CONTEXT_FULL &&
              !result(0).log_probabilities);

  griffin_generations* made = nullptr;
  const Rules rules{.after = [&] { griffin_generations_free(std::exchange(made, nullptr)); }};
  check(C_CALL(griffin_model_generate, model_, &request, &made), rules);
  check(C_CALL(griffin_model_generate_batch, model_, &request, 1, &made), rules);

  options = sized<griffin_generate_options>();
  options.seed = 1;
  expect_error(generate(request), "use_seed is not");
  expect_error(generate({{nullptr, 1}, 1, nullptr}), "prompt is null");
  expect_error(generate({{prompt_.data(), -1}, 1, nullptr}), "the count of prompt is -1");
  expect_error(generate({{nullptr, 0}, 1, nullptr}), "the prompt has no tokens");

  const griffin_request unreadable[] = {{view_of(other_), 3, nullptr}, {{nullptr, 1}, 1, nullptr}};
  expect_error(griffin_model_generate_batch(model_, unreadable, 2, &results_),
               "request 1: prompt is null");

  const griffin_request requests[] = {{view_of(prompt_), -1, nullptr},
                                      {view_of(other_), 3, nullptr}};
  expect_ok(griffin_model_generate_batch(model_, requests, 2, &results_));
  EXPECT_TRUE(result(0).finish_reason == GRIFFIN_FINISH_FAILED &&
              result(0).status == GRIFFIN_ERROR_INVALID_ARGUMENT);
  EXPECT_THAT(result(0).error, testing::HasSubstr("request 0: max_new_tokens is -1"));
  EXPECT_TRUE(copy_of(result(1).tokens) == in_cpp_->generate(other_, {.max_new_tokens = 3}));
}

TEST_P(CModels, Callbacks) {
  load(Family::llama);
  Tokens seen;
  auto options = sized<griffin_generate_options>();
  options.user_data = &seen;
  options.on_token = [](void* all, std::int32_t token) {
    static_cast<Tokens*>(all)->push_back(token);
  };
  options.should_stop = [](void* all) -> std::int32_t {
    return static_cast<Tokens*>(all)->size() >= 2;
  };
  const griffin_request request{view_of(prompt_), 30, &options};
  expect_ok(generate(request));
  EXPECT_EQ(result(0).finish_reason, GRIFFIN_FINISH_CANCELLED);
  EXPECT_TRUE(seen.size() >= 2 && copy_of(result(0).tokens) == seen);

  // A callback that uses its model is refused, where it could have waited for itself.
  options.user_data = model_;
  options.on_token = nullptr;
  options.should_stop = [](void* model) -> std::int32_t {
    auto usage = sized<griffin_cache_usage>();
    expect_error(griffin_model_get_cache_usage(static_cast<griffin_model*>(model), &usage),
                 "may not use the same model");
    return 1;
  };
  expect_ok(generate(request));
  EXPECT_EQ(result(0).finish_reason, GRIFFIN_FINISH_CANCELLED);

  // No exception crosses the API, not even the caller's own.
  options.should_stop = nullptr;
  options.on_token = [](void* /*data*/, std::int32_t /*token*/) { throw std::logic_error("mine"); };
  expect_error(generate(request), "griffin_model_generate: mine", GRIFFIN_ERROR_UNEXPECTED);
  options.on_token = [](void* /*data*/, std::int32_t token) { throw token; };
  expect_error(generate(request), "unknown type", GRIFFIN_ERROR_UNEXPECTED);
  options.on_token = [](void* /*data*/, std::int32_t /*token*/) { throw std::bad_alloc(); };
  expect_error(generate(request), "out of memory", GRIFFIN_ERROR_OUT_OF_MEMORY);
  options.on_token = nullptr;
  expect_ok(generate(request));
}

TEST_P(CModels, Engine) {
  load(Family::llama);
  griffin_engine *engine = nullptr, *spare = nullptr;
  check(C_CALL(griffin_engine_create, model_, &spare),
        {.after = [&] { griffin_engine_free(std::exchange(spare, nullptr)); }});
  expect_ok(griffin_engine_create(model_, &spare));
  auto options = sized<griffin_generate_options>();
  options.log_probabilities = 1;
  const griffin_request request{view_of(prompt_), 5, &options};
  const griffin_update* updates = nullptr;
  std::int64_t number = -1, count = 0, size = 0;
  check(C_CALL(griffin_engine_add, spare, &request, &number));
  check(C_CALL(griffin_engine_step, spare, &updates, &count));
  auto usage = sized<griffin_cache_usage>();
  check(C_CALL(griffin_model_get_cache_usage, model_, &usage));
  EXPECT_TRUE(usage.tokens_in_use > 0 && usage.tokens >= usage.tokens_in_use &&
              usage.bytes > usage.tokens);
  check(C_CALL(griffin_engine_cancel, spare, 0));
  check(C_CALL(griffin_engine_get_size, spare, &size));
  expect_ok(griffin_engine_free(spare));

  expect_ok(griffin_engine_create(model_, &engine));
  expect_ok(griffin_model_free(std::exchange(model_, nullptr)));
  expect_ok(griffin_engine_add(engine, &request, &number));
  expect_ok(griffin_engine_add(engine, &request, &number));
  expect_ok(griffin_engine_cancel(engine, number));
  models::Generation got;
  griffin_finish_reason reasons[2] = {};
  while (griffin_engine_get_size(engine, &size) == GRIFFIN_OK && size > 0) {
    ASSERT_EQ(griffin_engine_step(engine, &updates, &count), GRIFFIN_OK);
    for (const griffin_update& update : std::span(updates, count)) {
      reasons[update.request] = update.finish_reason;
      EXPECT_EQ(update.token == GRIFFIN_NO_TOKEN, std::isnan(update.log_probability));
      if (update.token == GRIFFIN_NO_TOKEN) continue;
      got.tokens.push_back(update.token);
      got.log_probabilities.push_back(update.log_probability);
    }
  }
  const auto expected =
      in_cpp_->complete(prompt_, {.max_new_tokens = 5, .log_probabilities = true});
  EXPECT_TRUE(got.tokens == expected.tokens && got.log_probabilities == expected.log_probabilities);
  EXPECT_TRUE(reasons[0] == GRIFFIN_FINISH_MAX_NEW_TOKENS &&
              reasons[1] == GRIFFIN_FINISH_CANCELLED);
  expect_ok(griffin_engine_free(engine));
}

TEST_P(CModels, Encoders) {
  load(Family::bert);
  const griffin_tokens texts[] = {view_of(prompt_), view_of(other_)};
  check(C_CALL(griffin_model_embed, model_, texts, 2,
               holding({2, TinyModel::kHidden}, in_cpp_->embed(std::vector{prompt_, other_}))));

  const Tokens first{0, 0, 1, 1}, second{0, 1, 1};
  const griffin_tokens types[] = {view_of(first), view_of(second)};
  std::int64_t indices[2];
  float scores[2];
  check(C_CALL(griffin_model_rank, model_, texts, types, 2, indices, scores), {{2}});
  expect_ok(griffin_model_rank(model_, texts, types, 2, indices, scores));
  const auto ranking =
      in_cpp_->rank(std::vector<models::TextPair>{{prompt_, first}, {other_, second}});
  for (int i = 0; i < 2; ++i) {
    EXPECT_TRUE(indices[i] == ranking[i].index && scores[i] == ranking[i].score);
  }
  expect_error(generate({texts[0], 1, nullptr}), "is an encoder");
}

}  // namespace
}  // namespace griffin::test
