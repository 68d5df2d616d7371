#pragma once

#include <string_view>

#include "griffin/nn/elementwise.h"

namespace griffin::nn {

void check_rope_options(std::string_view operation, const RopeOptions& options);

}  // namespace griffin::nn
