/// The instruction sets that vector code is compiled for. Include it before any Highway header.
#pragma once

// SSSE3 and AVX3_DL would add build time and no speed. SVE and RVV vectors can't form arrays.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
