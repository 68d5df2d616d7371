/// What a call would use on this machine, and why.
///
/// `griffin tune` measures settings for the devices at hand and stores them in a file, which calls
/// read by themselves. GRIFFIN_TUNING names another file, or is "off".
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "griffin/device.h"
#include "griffin/ec.h"
#include "griffin/tensor.h"
#include "griffin/tuning_advice.h"

namespace griffin {

namespace ec {

/// For "public_keys", "multiply" or "tweak_add", on `rows` rows in `device`'s memory. `options`
/// lists one device at most. Only variable-time calls are tuned, so the advice is for those. With
/// no rows there is nothing to choose.
std::vector<TuningAdvice> tuning_advice(std::string_view operation, std::int64_t rows,
                                        Device device, const Options& options = {});

}  // namespace ec

namespace nn {

/// For "matmul", "linear", "ffn" or "swiglu_mlp", with the sizes that its `_workspace_size` takes.
/// There is a part for each product, and for each form of it that is tuned apart.
std::vector<TuningAdvice> tuning_advice(std::string_view operation, std::int64_t rows,
                                        std::int64_t depth, std::int64_t columns, DType dtype,
                                        Device device);

}  // namespace nn
}  // namespace griffin
