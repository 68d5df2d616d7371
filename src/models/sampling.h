/// Choosing the next token. The rule is one source for the CPU and the GPU.
///
/// The largest of logit / temperature + Gumbel noise is a draw from the softmax. If the tokens that
/// are likelier than the winner already make up top_p, the winner is the best of those instead,
/// with the same noise, and so on. That is a draw from the nucleus, and needs no sorting.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <span>

#include "core/host_device.h"
#include "griffin/models.h"

namespace griffin::models {

struct Sampling {
  float temperature = 0;
  float top_p = 1;
  std::uint64_t seed = 0;
};

/// Chosen when the logits hold a NaN or plus infinity, or no finite value.
inline constexpr Token kNoToken = -1;

/// The likeliest token, the first among equals, or else a draw that the seed and `position` fix.
Token choose_on_cpu(std::span<const float> logits, const Sampling& sampling, std::int32_t position);

namespace choice {

/// A score and its token in one integer, so that the largest is the best, in whichever order they
/// are compared. A NaN is above all.
GRIFFIN_HOST_DEVICE std::uint64_t rank(float score, Token token) {
  const auto bits = std::bit_cast<std::uint32_t>(score + 0.0F);  // -0 becomes 0.
  const std::uint32_t ordered = score < 0 ? ~bits : bits | 1U << 31;
  return std::uint64_t{ordered} << 32 | ~static_cast<std::uint32_t>(token);
}

GRIFFIN_HOST_DEVICE Token token_of(std::uint64_t ranked) { return static_cast<Token>(~ranked); }

/// SplitMix64's finaliser.
GRIFFIN_HOST_DEVICE std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58'476d'1ce4'e5b9;
  bits = (bits ^ bits >> 27) * 0x94d0'49bb'1331'11eb;
  return bits ^ bits >> 31;
}

/// No noise is larger than this, nor smaller than minus three.
inline constexpr float kMostNoise = 23;

GRIFFIN_HOST_DEVICE float gumbel_noise(std::uint64_t key, Token token) {
  const std::uint64_t bits = scramble(key + (token + 1ULL) * 0x9e37'79b9'7f4a'7c15);
  // Winners come from near zero, where a float is finest.
  const float uniform = (static_cast<float>(static_cast<std::uint32_t>(bits)) + 0.5F) * 0x1p-32F;
  return -logf(-log1pf(-fminf(uniform, 1 - 0x1p-24F)));
}

/// `logits` supplies `at(token)`, the `best_rank()` of all, and the `maximum` and the `sum` of an
/// unsigned 64-bit `term(logit, token)` over them. Integers make the order of the terms irrelevant.
template <class Logits>
GRIFFIN_HOST_DEVICE Token choose(Logits& logits, const Sampling& sampling, std::int32_t position) {
  const Token likeliest = token_of(logits.best_rank());
  const float peak = logits.at(likeliest);
  if (!std::isfinite(peak)) return kNoToken;
  if (sampling.temperature == 0) return likeliest;

  const std::uint64_t key = scramble(scramble(sampling.seed) + position);
  const auto scaled = [&](float logit) { return (logit - peak) / sampling.temperature; };
  const auto mass_above = [&](float floor) {
    return static_cast<double>(logits.sum([&](float logit, Token /*token*/) {
      return logit > floor ? static_cast<std::uint64_t>(expf(scaled(logit)) * 0x1p38F) : 0;
    }));
  };
  const double nucleus = sampling.top_p < 1 ? sampling.top_p * mass_above(-INFINITY) : 0;
  for (float floor = -INFINITY;;) {
    const Token winner = token_of(logits.maximum([&](float logit, Token token) {
      if (logit <= floor || scaled(logit) < -3 - kMostNoise) return std::uint64_t{0};
      return rank(scaled(logit) + gumbel_noise(key, token), token);
    }));
    floor = logits.at(winner);
    if (sampling.top_p == 1 || mass_above(floor) < nucleus) return winner;
  }
}

}  // namespace choice
}  // namespace griffin::models
