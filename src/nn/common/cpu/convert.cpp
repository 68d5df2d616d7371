#include "nn/common/cpu/convert.h"

#include "nn/cpu/targets.h"

// Highway compiles the rest of this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/common/cpu/convert.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "nn/common/cpu/convert-inl.h"

#if HWY_ONCE
namespace griffin::nn::cpu {

HWY_EXPORT(to_floats);
HWY_EXPORT(from_floats);

void convert_to_floats(const void* source, DType dtype, std::int64_t count, float* destination) {
  HWY_DYNAMIC_DISPATCH(to_floats)(source, dtype, count, destination);
}

void convert_from_floats(const float* source, std::int64_t count, DType dtype, void* destination) {
  HWY_DYNAMIC_DISPATCH(from_floats)(source, count, dtype, destination);
}

}  // namespace griffin::nn::cpu
#endif
