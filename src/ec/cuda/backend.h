/// The curve operations on a GPU. `table` is not read by `multiply`.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "core/tuning/case.h"
#include "ec/job.h"
#include "ec/math/recoding.h"
#include "ec/math/windows.h"
#include "griffin/ec.h"

namespace griffin::ec::knob {

inline constexpr tuning::Knob kPointWindow{"ladder_window", 1, kWidestLadderWindow};
inline constexpr tuning::Knob kChunkRows{"chunk_rows", 1 << 10, 1 << 23, 1, true};

}  // namespace griffin::ec::knob

namespace griffin::ec::cuda {

/// The fastest of `griffin bench multiply_variants`.
inline constexpr Ladder kLadder{.glv = true, .window = 5};

/// Queues the filling of `entries`.
void build_table(std::string_view operation, const WindowLayout& layout, TableEntry* entries,
                 Device device, StreamView stream);

/// The least scratch with which a job runs at all, and the most that it can use.
struct ScratchNeed {
  std::int64_t least = 0;
  std::int64_t best = 0;
};

/// The least is never tuned, and never falls as `rows` grows.
ScratchNeed scratch_need(Operation operation, std::int64_t rows, Device device);

/// Queues a job whose operands are on the GPU. `scratch` lies between `scratch_need`'s figures, and
/// what it held of the secrets is wiped.
void run(const Job& job, const TableView& table, const Workspace& scratch, StreamView stream);

/// As `scratch_need`, for `run_from_host`: it includes the chunks in flight.
ScratchNeed pipeline_scratch_need(Operation operation, std::int64_t rows, Device device);

/// Runs a job whose operands are on the host, after the work queued on `stream`, and waits for it.
/// `verify` gets each chunk once its results are in place, while the GPU works on later ones.
/// Adds to the prepare, upload, compute and download times of `stats`.
void run_from_host(const Job& job, const TableView& table, const Workspace& scratch,
                   StreamView stream, const std::function<void(core::Range)>& verify, Stats& stats);

/// How `run` would go about it with that many bytes of scratch.
tuning::Choice kernel_choice(Operation operation, std::int64_t rows, Device device,
                             std::int64_t scratch);

/// The same for `run_from_host`: the chunks from pinned and pageable memory, and their kernels.
std::vector<tuning::Choice> pipeline_choices(Operation operation, std::int64_t rows, Device device,
                                             std::int64_t scratch);

/// `run`, for a multiply job on another ladder than `kLadder`, to measure what each choice gains.
void run_with_ladder(const Job& job, Ladder ladder, const Workspace& scratch, StreamView stream);

}  // namespace griffin::ec::cuda
