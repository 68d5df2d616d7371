/// Multiplications and tables on a GPU. It shows no CUDA type.
#pragma once

#include <functional>
#include <string_view>

#include "ec/ops/multiplier.h"

namespace griffin::ec::cuda {

const Multiplier& multiplier(Timing timing);

/// Queues the filling of `entries`.
void build_table(std::string_view operation, const WindowLayout& layout, TableEntry* entries,
                 Device device, StreamView stream);

/// Calls `queue` with the scratch's GPU current. Then it queues a wipe of the scratch, even if
/// `queue` throws.
void queue_and_wipe(std::string_view operation, const Workspace& scratch, StreamView stream,
                    const std::function<void()>& queue);

/// The fastest of `griffin bench multiply_variants`: on an H200, GLV gains 1.5 times, and five bits
/// a window 2.3 times over one.
inline constexpr Ladder kLadder{.glv = true, .window = 5};

/// The variable-time multiplier's `run` with another recoding, to measure what each choice gains.
void run_with_ladder(const Multiplication& job, const Context& context, Ladder ladder);

}  // namespace griffin::ec::cuda
