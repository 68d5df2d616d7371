#pragma once

#include <memory>
#include <string_view>

#include "models/engine/runner.h"
#include "models/engine/sampling.h"

namespace griffin::models {

inline constexpr std::string_view kGenerate = "generate";

/// The decode loop: it samples a token, and runs the model on it. The runner must outlive it.
class Decoder {
 public:
  virtual ~Decoder() = default;

  /// Starts after the prefill of `length` tokens, from the last one's hidden state.
  virtual void start(const ConstTensorView& hidden_state, const Sampling& sampling,
                     std::int64_t length) = 0;

  /// Waits for the next token. If another `may_follow`, work on that may begin meanwhile.
  virtual Token next(bool may_follow) = 0;
};

std::unique_ptr<Decoder> make_decoder(Runner& runner);

/// Only a CUDA build has it.
std::unique_ptr<Decoder> make_gpu_decoder(Runner& runner);

}  // namespace griffin::models
