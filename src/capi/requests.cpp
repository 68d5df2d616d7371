#include "capi/requests.h"

#include "core/fail.h"

namespace griffin::capi {

std::vector<models::Token> tokens_of(Call call, Call::Name name, griffin_tokens tokens) {
  const auto given = call.array(name, tokens.data, tokens.count);
  return {given.begin(), given.end()};
}

models::Request request_of(Call call, const griffin_request& request) {
  const griffin_generate_options given = call.read("options", request.options);
  if (given.use_seed == 0 && given.seed != 0) {
    core::fail(call.function(), "options.seed is set, but options.use_seed is not");
  }
  models::GenerateOptions options{
      .max_new_tokens = request.max_new_tokens,
      .temperature = given.temperature,
      .top_p = unless_zero(given.top_p),
      .seed = given.use_seed != 0 ? std::optional(given.seed) : std::nullopt,
      .end_tokens = tokens_of(call, "options.end_tokens", given.end_tokens),
      .top_k = given.top_k,
      .min_p = given.min_p,
      .repetition_penalty = unless_zero(given.repetition_penalty).value_or(1),
      .log_probabilities = given.log_probabilities != 0};
  void* const user_data = given.user_data;
  if (const auto on_token = given.on_token) {
    options.on_token = [=](models::Token token) { on_token(user_data, token); };
  }
  if (const auto should_stop = given.should_stop) {
    options.should_stop = [=] { return should_stop(user_data) != 0; };
  }
  return {tokens_of(call, "prompt", request.prompt), std::move(options)};
}

}  // namespace griffin::capi
