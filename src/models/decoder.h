#pragma once

#include <memory>
#include <string_view>

#include "models/sampling.h"
#include "models/transformer.h"

namespace griffin::models {

inline constexpr std::string_view kGenerate = "generate";

/// Chooses tokens and feeds them back to a transformer, which must outlive it.
class Decoder {
 public:
  virtual ~Decoder() = default;

  /// Starts after a prompt of `length` tokens that was fed with one output.
  virtual void start(const Sampling& sampling, std::int64_t length) = 0;

  /// Waits for the next token. If another `may_follow`, work on that may begin meanwhile.
  virtual Token next(bool may_follow) = 0;
};

std::unique_ptr<Decoder> make_decoder(Transformer& transformer);

/// Only a CUDA build has it.
std::unique_ptr<Decoder> make_gpu_decoder(Transformer& transformer);

}  // namespace griffin::models
