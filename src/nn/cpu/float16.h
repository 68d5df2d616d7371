#pragma once

#include "core/float16.h"

namespace griffin::nn::cpu {

using core::BFloat16;
using core::Float16;
using core::narrow;
using core::widen;

}  // namespace griffin::nn::cpu
