/// Checks what a caller asks for, and makes a sequence of it. Errors start with `name`.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "models/engine/sequence.h"

namespace griffin::models {

/// That they fit the context and the vocabulary. `what` names them, as in "the prompt".
void check_tokens(std::string_view name, std::string_view what, std::span<const Token> tokens,
                  const ModelInfo& info);

std::shared_ptr<Sequence> sequence_to_generate(std::string_view name, std::span<const Token> prompt,
                                               const GenerateOptions& options,
                                               const ModelInfo& info);
std::shared_ptr<Sequence> sequence_to_score(std::string_view name, const Continuation& continuation,
                                            const ModelInfo& info);
std::shared_ptr<Sequence> sequence_for_logits(std::string_view name, std::span<const Token> tokens,
                                              const ModelInfo& info);

}  // namespace griffin::models
