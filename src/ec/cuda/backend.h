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

}  // namespace griffin::ec::cuda
