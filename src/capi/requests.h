/// What a model's calls and an engine's share.
#pragma once

#include <vector>

#include "capi/call.h"
#include "griffin/c/models.h"
#include "griffin/models.h"

namespace griffin::capi {

std::vector<models::Token> tokens_of(Call call, Call::Name name, griffin_tokens tokens);

models::Request request_of(Call call, const griffin_request& request);

inline griffin_finish_reason to_c(models::FinishReason reason) {
  return GRIFFIN_FINISH_END_TOKEN + static_cast<int>(reason);
}

}  // namespace griffin::capi
