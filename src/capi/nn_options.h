/// The options that operators of both nn.cpp and nn_ragged.cpp take.
#pragma once

#include <optional>

#include "capi/call.h"
#include "griffin/c/nn.h"
#include "griffin/nn.h"

namespace griffin::capi {

template <class Options>
std::optional<nn::InputNorm> norm_of(Call call, const Options* options) {
  const griffin_nn_input_norm* const norm = call.read("options", options).norm;
  if (norm == nullptr) return std::nullopt;
  return nn::InputNorm{call.tensor("options.norm.weight", norm->weight),
                       static_cast<float>(norm->eps)};
}

inline nn::RopeOptions rope_options_of(Call call, const griffin_nn_rope_options* options) {
  const griffin_nn_rope_options given = call.read("options", options);
  return {
      .pairing = given.interleaved != 0 ? nn::RopePairing::interleaved : nn::RopePairing::halves,
      .scale = unless_zero(given.scale).value_or(1)};
}

}  // namespace griffin::capi
