/// A step that treats each row alone, such as hashing it, written once for the CPU and the GPU.
/// Include it from a .cu file, which a build without CUDA compiles as C++: see
/// `griffin_add_row_steps` in ../CMakeLists.txt.
#pragma once

#include "core/cpu.h"
#include "core/interrupt.h"
#include "core/secret.h"
#include "ec/ops/multiplier.h"

#if GRIFFIN_WITH_CUDA
#include "core/cuda/launch.h"
#endif

namespace griffin::ec {

#if GRIFFIN_WITH_CUDA
inline constexpr int kRowStepThreads = 128;

template <class Step>
__global__ void __launch_bounds__(kRowStepThreads) row_step_kernel(std::int64_t rows, Step step) {
  const std::int64_t row = std::int64_t{blockIdx.x} * kRowStepThreads + threadIdx.x;
  if (row < rows) step(row);
}
#endif

/// Runs `step(row)` for every row. `least_share` rows repay waking one of the threads.
template <class Step>
void run_row_step_on_cpu(std::int64_t rows, Step step, std::int64_t least_share) {
  const int workers = core::workers_for(rows, least_share, core::cpu_threads());
  core::run_workers(workers, [&](int worker) {
    const core::Range share = core::share_of(rows, workers, worker);
    core::with_wiped_stack([&] {
      for (std::int64_t row = share.begin; row < share.end; ++row) {
        if (row % 1024 == 0) core::check_interrupt();
        step(row);
      }
    });
  });
}

/// Runs or queues `step(row)` for every row. `step` is trivially copyable, and its call operator is
/// GRIFFIN_HOST_DEVICE.
template <class Step>
void run_row_step([[maybe_unused]] const Context& context, std::int64_t rows, Step step,
                  std::int64_t least_share = 1024) {
#if GRIFFIN_WITH_CUDA
  if (context.device().is_cuda()) {
    return core::cuda::launch({.operation = context.operation,
                               .kernel = "row step",
                               .grid = static_cast<unsigned>(core::ceil_div(rows, kRowStepThreads)),
                               .block = kRowStepThreads,
                               .stream = context.stream},
                              row_step_kernel<Step>, rows, step);
  }
#endif
  run_row_step_on_cpu(rows, step, least_share);
}

}  // namespace griffin::ec
