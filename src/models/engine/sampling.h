/// Sampling the next token, in one source for the CPU and the GPU.
///
/// The Gumbel-max trick: the argmax of logit / temperature + Gumbel noise is a draw from the
/// softmax. Top-p is rejection sampling, as in FlashInfer, and needs no sort. If the tokens that
/// are likelier than the winner already make up top_p, it is outside the nucleus, and the argmax is
/// taken again over those tokens alone, with the same noise.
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

/// The result when the logits hold a NaN or plus infinity, or no finite value.
inline constexpr Token kNoToken = -1;

/// The likeliest token, the first among equals, or else a draw that the seed and `position` fix.
Token sample_on_cpu(std::span<const float> logits, const Sampling& sampling, std::int32_t position);

namespace sampler {

/// Packs a score and its token into one integer, whose maximum is the argmax. Ties go to the lowest
/// token, and a NaN beats every number.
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

/// The noise lies between -3 and this.
inline constexpr float kMostNoise = 23;

GRIFFIN_HOST_DEVICE float gumbel_noise(std::uint64_t key, Token token) {
  const std::uint64_t bits = scramble(key + (token + 1ULL) * 0x9e37'79b9'7f4a'7c15);
  // It uses 1 - uniform, so that the large noise that wins comes from floats near zero, the finest.
  const float uniform = (static_cast<float>(static_cast<std::uint32_t>(bits)) + 0.5F) * 0x1p-32F;
  return -logf(-log1pf(-fminf(uniform, 1 - 0x1p-24F)));
}

/// `logits` supplies `at(token)`, the `best_rank()` of all, and the `maximum` and the `sum` of an
/// unsigned 64-bit `term(logit, token)` over them. Integers make the order of the terms irrelevant.
template <class Logits>
GRIFFIN_HOST_DEVICE Token sample(Logits& logits, const Sampling& sampling, std::int32_t position) {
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

}  // namespace sampler
}  // namespace griffin::models
