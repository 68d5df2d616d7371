#include "ec/choices.h"

#include <algorithm>

#include "core/gpu.h"
#include "ec/cpu/backend.h"
#include "ec/cuda/backend.h"
#include "ec/table.h"
#include "ec/tuning_case.h"

namespace griffin::ec {

std::vector<tuning::Choice> choices_for(Operation operation, std::int64_t rows, Placement placement,
                                        const Options& options) {
  rows = std::min(rows, tuning::kLargestSize);
  Request request =
      make_request({.operation = operation, .rows = rows}, rows, placement, options, {});
  const Plan plan = plan_on_device(request);
  const Device device = placement.compute;

  std::vector<tuning::Choice> choices;
  if (plan.window != 0) choices.push_back({table_case(rows), {{knob::kWindow, plan.window}}});
  if (device.is_cpu()) {
    choices.push_back(cpu::kernel_choice(operation, rows, plan.scratch));
  } else if constexpr (core::kCudaBuilt) {
    if (placement.operands.is_cuda()) {
      choices.push_back(cuda::kernel_choice(operation, rows, device, plan.scratch));
    } else {
      const auto parts = cuda::pipeline_choices(operation, rows, device, plan.scratch);
      choices.insert(choices.end(), parts.begin(), parts.end());
    }
  }
  return choices;
}

}  // namespace griffin::ec
