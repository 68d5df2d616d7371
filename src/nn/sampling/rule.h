/// Sampling a token, in one source for the CPU and the GPU.
///
/// The Gumbel-max trick: the argmax of logit / temperature + Gumbel noise is a draw from the
/// softmax. Nothing is sorted. Top-k is a radix select. Top-p is rejection sampling, as in
/// FlashInfer: if the tokens that are likelier than the winner already make up top_p, it is outside
/// the nucleus, and the argmax is taken again over those tokens alone, with the same noise.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "core/host_device.h"
#include "griffin/nn/sampling.h"

namespace griffin::nn::sampling {

using Token = std::int32_t;

/// Of one row.
struct Settings {
  float temperature = 0;
  std::int64_t top_k = 0;
  float top_p = 1;
  float min_p = 0;
  std::uint64_t key = 0;  ///< It fixes the noise.
};

GRIFFIN_HOST_DEVICE float penalise(float logit, float penalty) {
  return logit < 0 ? logit * penalty : logit / penalty;
}

/// An integer that sorts as the score does. A NaN is above every number.
GRIFFIN_HOST_DEVICE std::uint32_t order_of(float score) {
  const auto bits = std::bit_cast<std::uint32_t>(score + 0.0F);  // -0 becomes 0.
  return score < 0 ? ~bits : bits | 1U << 31;
}

/// Packs a score and its token into one integer, whose maximum is the argmax. Ties go to the lowest
/// token.
GRIFFIN_HOST_DEVICE std::uint64_t rank(float score, Token token) {
  return std::uint64_t{order_of(score)} << 32 | ~static_cast<std::uint32_t>(token);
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

inline constexpr std::uint32_t kBins = 256;

// `Logits` is one row. It supplies its `size()`, `at(token)`, the `best_rank()` of all, the
// `maximum` and the `sum` of an unsigned 64-bit `term(logit, token)` over them, and the `histogram`
// of `bin(logit)`, which leaves out bins from kBins up. Integers make the order of the terms
// irrelevant.

/// The order of the k-th largest logit, a byte at a time.
template <class Logits>
GRIFFIN_HOST_DEVICE std::uint32_t select_order(Logits& logits, std::int64_t k) {
  std::uint32_t found = 0;
  GRIFFIN_NO_UNROLL
  for (int shift = 24; shift >= 0; shift -= 8) {
    const std::uint32_t* counts =
        logits.histogram([&](float logit) { return (order_of(logit) ^ found) >> shift; });
    std::uint32_t bin = kBins - 1;
    while (bin > 0 && counts[bin] < k) k -= counts[bin--];
    found |= bin << shift;
  }
  return found;
}

template <class Logits>
GRIFFIN_HOST_DEVICE Token draw(Logits& logits, const Settings& settings) {
  const Token likeliest = token_of(logits.best_rank());
  const float peak = logits.at(likeliest);
  if (!std::isfinite(peak)) return kNoToken;
  if (!(settings.temperature > 0)) return likeliest;

  // Only the logits whose order is above this are in the draw.
  std::uint32_t floor = order_of(-INFINITY);
  if (settings.top_k > 0 && settings.top_k < logits.size()) {
    const std::uint32_t last_kept = select_order(logits, settings.top_k);
    if (last_kept > floor) floor = last_kept - 1;
  }
  const auto scaled = [&](float logit) { return (logit - peak) / settings.temperature; };
  const auto mass_above_floor = [&] {
    return static_cast<double>(logits.sum([&](float logit, Token /*token*/) {
      return order_of(logit) > floor ? static_cast<std::uint64_t>(expf(scaled(logit)) * 0x1p38F)
                                     : 0;
    }));
  };
  const bool has_nucleus = settings.top_p < 1;
  const double nucleus = has_nucleus ? settings.top_p * mass_above_floor() : 0;
  // No noise lifts a token from further below the peak.
  const float least = fminf(fmaxf(logf(settings.min_p), -3 - kMostNoise), 0);
  while (true) {
    const Token winner = token_of(logits.maximum([&](float logit, Token token) {
      if (order_of(logit) <= floor || scaled(logit) < least) return std::uint64_t{0};
      return rank(scaled(logit) + gumbel_noise(settings.key, token), token);
    }));
    floor = order_of(logits.at(winner));
    if (!has_nucleus || floor == order_of(peak) || mass_above_floor() < nucleus) return winner;
  }
}

}  // namespace griffin::nn::sampling
