/// Plain, packed and quantised weights.
#pragma once

#include "capi/call.h"
#include "griffin/c/nn.h"
#include "griffin/nn/dense.h"

namespace griffin::capi {

/// Null if it is a tensor.
const nn::PackedWeight* packed_of(Call call, Call::Name name, const griffin_nn_weight* weight);

nn::WeightView weight_of(Call call, Call::Name name, const griffin_nn_weight* weight);

nn::QuantizeOptions quantize_options_of(Call call, griffin_nn_scheme scheme,
                                        const griffin_nn_quantize_options* options);

inline griffin_nn_scheme to_c(nn::Scheme scheme) {
  return GRIFFIN_NN_INT4 + static_cast<int>(scheme);
}

}  // namespace griffin::capi
