#include "ec/cuda/backend.h"

#include "core/cuda/runtime.h"
#include "ec/cuda/constant_time/multiplier.h"
#include "ec/cuda/variable_time/multiplier.h"

namespace griffin::ec::cuda {

const Multiplier& multiplier(Timing timing) {
  return timing == Timing::constant ? constant_time::kMultiplier : variable_time::kMultiplier;
}

void queue_and_wipe(std::string_view operation, const Workspace& scratch, StreamView stream,
                    const std::function<void()>& queue) {
  const core::cuda::DeviceScope scope(operation, scratch.device);
  const auto queue_wipe = [&] {
    return scratch.size == 0
               ? cudaSuccess
               : cudaMemsetAsync(scratch.data, 0, scratch.size, core::cuda::native(stream));
  };
  try {
    queue();
  } catch (...) {
    core::cuda::warn_on_failure("cudaMemsetAsync", queue_wipe());
    throw;
  }
  core::cuda::check(operation, "cudaMemsetAsync", queue_wipe());
}

}  // namespace griffin::ec::cuda
