/// The curve operations on a GPU. `table` is not read by `multiply`.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "ec/job.h"
#include "ec/math/windows.h"
#include "griffin/ec.h"

namespace griffin::ec::cuda {

/// Queues the filling of `entries`.
void build_table(std::string_view operation, const WindowLayout& layout, TableEntry* entries,
                 Device device, StreamView stream);

/// The least scratch with which a job runs at all, and the most that it can use.
struct ScratchNeed {
  std::int64_t least = 0;
  std::int64_t best = 0;
};

/// Neither figure falls as `rows` grows.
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

/// Options of the variable-base kernel that only the benchmark changes, to show what each gains.
struct MultiplyVariant {
  bool glv = true;
  int window = 4;  ///< From 1 to 5.
};

/// `run`, for a multiply job with a scalar a row.
void run_variant(const Job& job, MultiplyVariant variant, const Workspace& scratch,
                 StreamView stream);

}  // namespace griffin::ec::cuda
