#pragma once

namespace griffin::core {

struct Settings {
  bool debug_log = false;  ///< GRIFFIN_LOG=debug: print each kernel chosen.
  bool check = false;      ///< GRIFFIN_CHECK=1: synchronise after each launch, and look for NaN.
  bool portable = false;   ///< GRIFFIN_PORTABLE=1: use no Hopper kernels, and no mulx or adx.
};

/// Read from the environment on first use. Only tests change it afterwards.
Settings& settings();

}  // namespace griffin::core
