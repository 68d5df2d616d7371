/// The variable-time kernels, as the operations see them.
#pragma once

#include "ec/ops/multiplier.h"

namespace griffin::ec::cuda::variable_time {

extern const Multiplier kMultiplier;

/// The fastest of `griffin bench multiply_variants`: on an H200, GLV gains 1.5 times, and five bits
/// a window 2.3 times over one.
inline constexpr SignedWindows kPointWindows{.glv = true, .window = 5};

/// Its `run` with another recoding, to measure what each choice gains.
void run_with_windows(const Multiplication& job, const Context& context, SignedWindows windows);

}  // namespace griffin::ec::cuda::variable_time
