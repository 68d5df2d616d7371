#include "ec/run/choices.h"

#include <algorithm>

#include "ec/run/chunks.h"
#include "ec/run/engine.h"
#include "ec/run/table.h"

namespace griffin::ec {

std::vector<tuning::Choice> choices_for(const Route& route, std::int64_t rows,
                                        const Options& options) {
  rows = std::min(rows, tuning::kLargestSize);
  Request request = make_request(route, rows, rows, options, {});
  const Plan plan = plan_on_device(request);

  std::vector<tuning::Choice> choices;
  if (plan.window != 0) choices.push_back({table_case(rows), {{knob::kWindow, plan.window}}});
  if (!route.is_pipelined()) {
    choices.push_back(steps_choice(route, rows, plan.scratch));
    return choices;
  }
  for (const Operands operands : {Operands::pinned, Operands::pageable}) {
    const core::cuda::Chunking chunks = choose_chunks(route, rows, operands, plan.scratch);
    const tuning::Choice steps =
        steps_choice(route, chunks.rows, plan.scratch - chunks.scratch_size(rows));
    // Chunks of one size have the same kernels, which are listed once, at the end.
    if (!choices.empty() && choices.back().part == steps.part) choices.pop_back();
    choices.push_back({case_of(*route.operation, rows, operands),
                       {{knob::kChunkRows, static_cast<int>(chunks.rows)}}});
    choices.push_back(steps);
  }
  return choices;
}

}  // namespace griffin::ec
