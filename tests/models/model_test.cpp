// The C++ interface, on each device and in each type, against a float64 forward pass. The Python
// tests cover each option of a config, and damaged folders.
#include <algorithm>
#include <random>
#include <thread>

#include "core/interrupt.h"
#include "griffin/models.h"
#include "reference_model.h"
#include "support/devices.h"

namespace griffin::test {
namespace {

using models::Model;
using models::Token;
using Tokens = std::vector<Token>;
using Logits = std::vector<double>;

constexpr int kVocabulary = TinyModel::kVocabulary;

Tokens random_tokens(int count) {
  std::mt19937 random(count);
  Tokens tokens(count);
  for (Token& token : tokens) token = static_cast<Token>(random() % kVocabulary);
  return tokens;
}

/// The logits have a deviation of about one. A 16-bit type gets 32 of its roundings.
float tolerance(DType dtype) {
  if (dtype == DType::float32) return 1e-4F;
  return dtype == DType::float16 ? 32 * 0x1p-11F : 32 * 0x1p-8F;
}

/// A random prompt, and the reference after it.
struct Prompt {
  Prompt(const TinyModel& model, int length) : tokens(random_tokens(length)), reference(model) {
    for (const Token token : tokens) logits.push_back(reference.next(token));
  }

  Tokens tokens;
  ReferenceModel reference;
  std::vector<Logits> logits;
};

void check_logits(Model& model, const Prompt& prompt) {
  const std::vector<float> actual = model.logits(prompt.tokens);
  ASSERT_EQ(actual.size(), prompt.tokens.size() * kVocabulary);
  for (std::size_t i = 0; i < actual.size(); ++i) {
    ASSERT_NEAR(actual[i], prompt.logits[i / kVocabulary][i % kVocabulary],
                tolerance(model.info().dtype))
        << "at " << i;
  }
}

/// Each token must have the best of the reference's logits, within the type's error.
void check_tokens(const Tokens& added, Prompt prompt, DType dtype) {
  ASSERT_EQ(added.size(), 12);
  Logits logits = prompt.logits.back();
  for (std::size_t i = 0; i < added.size(); ++i) {
    EXPECT_NEAR(logits.at(added[i]), std::ranges::max(logits), 2 * tolerance(dtype))
        << "at new token " << i;
    logits = prompt.reference.next(added[i]);
  }
}

void check_greedy(Model& model, const Prompt& prompt) {
  check_tokens(model.generate(prompt.tokens, {.max_new_tokens = 12}), prompt, model.info().dtype);
}

/// Returns once this thread's call counts as interrupted.
void await_interrupt() {
  while (!core::poll_interrupt()) std::this_thread::sleep_for(core::kPollInterval);
}

class Models : public DeviceTest {
 protected:
  /// Calls `check(model, prompt)` for each family, length and type.
  template <class Check>
  static void for_each_model(std::initializer_list<int> lengths,
                             std::initializer_list<DType> dtypes, const Check& check) {
    for (const Family family : {Family::gpt2, Family::llama}) {
      const TinyModel tiny(family);
      for (const int length : lengths) {
        const Prompt prompt(tiny, length);
        for (const DType dtype : dtypes) {
          Model model = tiny.load(device(), dtype);
          SCOPED_TRACE(model.info().model_type + " in " + to_string(dtype) + ", after " +
                       std::to_string(length));
          check(model, prompt);
        }
      }
    }
  }
};

// It keeps clear of cuBLASLt, so that it also runs from PTX and under racecheck.
TEST_P(Models, DecodeFromTheCacheAsAWholePassWould) {
  for_each_model({1, 16}, {DType::float16, DType::bfloat16}, check_greedy);
}

TEST_P(Models, TakeALargePromptInChunks) {
  const auto dtypes = {DType::float32, DType::float16, DType::bfloat16};
  for_each_model({device().is_cpu() ? 600 : 2100}, dtypes, [](Model& model, const Prompt& prompt) {
    check_logits(model, prompt);
    check_greedy(model, prompt);
  });
}

TEST_P(Models, RunABatchInTooSmallACache) {
  skip_without_products(device());
  if (IsSkipped()) return;
  const TinyModel tiny(Family::llama);
  std::vector<Prompt> prompts;
  std::vector<models::Request> requests;
  for (const int length : {30, 1, 15, 30, 47, 9}) {
    requests.push_back({prompts.emplace_back(tiny, length).tokens, {.max_new_tokens = 12}});
  }
  requests.push_back({{kVocabulary}});
  Model model = tiny.load(device(), DType::bfloat16, 64);
  const std::vector<models::Generation> results = model.generate_batch(requests);
  for (std::size_t i = 0; i < prompts.size(); ++i)
    check_tokens(results[i].tokens, prompts[i], DType::bfloat16);
  EXPECT_THAT(results.back().error.value().what(),
              testing::StartsWith("generate_batch: request 6: token 101"));
  EXPECT_GT(model.cache_usage().preemptions, 0);
  EXPECT_EQ(model.cache_usage().tokens_in_use, 0);
}

TEST_P(Models, AnEngineOutlivesItsModelAndReportsEachEnd) {
  skip_without_products(device());
  if (IsSkipped()) return;
  const TinyModel tiny(Family::gpt2);
  const Prompt prompt(tiny, 20);
  models::Engine engine(tiny.load(device(), DType::float16));
  const std::int64_t cancelled = engine.add(prompt.tokens);
  engine.step();
  engine.add(prompt.tokens, {.max_new_tokens = 12});
  engine.cancel(cancelled);
  Tokens added;
  std::vector<models::FinishReason> reasons;
  while (engine.size() > 0) {
    for (const models::Update& update : engine.step()) {
      if (update.request != cancelled) added.push_back(update.token.value());
      if (update.finish_reason) reasons.push_back(*update.finish_reason);
    }
  }
  check_tokens(added, prompt, DType::float16);
  EXPECT_THAT(reasons, testing::ElementsAre(models::FinishReason::cancelled,
                                            models::FinishReason::max_new_tokens));
}

TEST_P(Models, RepeatASampleAfterStoppingEarly) {
  Model model = TinyModel(Family::llama).load(device(), DType::bfloat16);
  const Tokens prompt{3, 1, 4};
  models::GenerateOptions options{.max_new_tokens = 20, .top_p = 0.9F, .seed = 7};
  const Tokens whole = model.generate(prompt, options);

  Tokens seen;
  options.on_token = [&](Token token) { seen.push_back(token); };
  options.should_stop = [&] { return seen.size() == 5; };
  EXPECT_EQ(model.generate(prompt, options), Tokens(whole.begin(), whole.begin() + 5));
  EXPECT_EQ(seen, Tokens(whole.begin(), whole.begin() + 5));

  options.should_stop = {};
  options.on_token = [&](Token /*token*/) { model.generate(prompt); };
  EXPECT_THAT([&] { model.generate(prompt, options); }, fails_with("may not use the same model"));

  options.on_token = {};
  EXPECT_EQ(model.generate(prompt, options), whole);
  options.seed = 8;
  EXPECT_NE(model.generate(prompt, options), whole);
}

TEST_P(Models, StopAtTheCallersEndToken) {
  Model model = TinyModel(Family::llama).load(device(), DType::bfloat16);
  const Tokens prompt{3, 1, 4};
  const Tokens whole = model.generate(prompt, {.max_new_tokens = 20});
  EXPECT_EQ(model.generate(prompt, {.max_new_tokens = 20, .end_tokens = {whole[5]}}),
            Tokens(whole.begin(), std::ranges::find(whole, whole[5]) + 1));
}

TEST_P(Models, StopAtAnInterruptAndStayUsable) {
  const TinyModel tiny(Family::llama);
  const Prompt prompt(tiny, 4);
  Model model = tiny.load(device(), DType::bfloat16);
  {
    bool pressed = false;
    const core::InterruptScope scope([&] { return pressed; });
    int received = 0;
    const auto press = [&](Token /*token*/) {
      ++received;
      pressed = true;
      await_interrupt();
    };
    EXPECT_THROW(model.generate(prompt.tokens, {.on_token = press}), core::Interrupted);
    EXPECT_EQ(received, 1);
    EXPECT_THROW(static_cast<void>(model.logits(prompt.tokens)), core::Interrupted);
    EXPECT_THROW(static_cast<void>(tiny.load(device())), core::Interrupted);
  }
  check_greedy(model, prompt);
}

GRIFFIN_ON_EVERY_DEVICE(Models);

}  // namespace
}  // namespace griffin::test
