#include "ec/run/chunks.h"

#include <algorithm>

#include "core/gpu.h"
#include "ec/cuda/shape.h"

namespace griffin::ec {
namespace {

using core::cuda::Chunking;

/// Rows for each GPU thread in a chunk. Longer chunks would add more to the time that the pipeline
/// takes to fill and drain than they save in inversions.
constexpr int kLongDepth = 16;

/// For a batch with too few long chunks to overlap. And for pageable operands: pinning memory is
/// slow, so they go through less of it, more often.
constexpr int kShortDepth = 4;

/// Below this, allocating pinned staging costs more than long chunks save. So a pageable batch
/// takes one row a thread; or if it fits in one long chunk, is copied with no staging.
constexpr std::int64_t kRowsToRepayPinning = 8 << 20;

std::int64_t resident_threads(const Route& route) {
  const int processors = core::require_gpu(route.operation->name, route.compute).processors;
  return std::int64_t{processors} * cuda::kBlockThreads;
}

/// With room for the widest formats, since a workspace is sized before they are known.
Chunking chunks_of(const Route& route, std::int64_t chunk_rows) {
  core::Columns widest{chunk_rows};
  const std::span<const ColumnSpec> specs = route.operation->operands();
  for (std::size_t i = 0; i < specs.size(); ++i) {
    widest.list.push_back(specs[i].column(Format::uncompressed));
    if (!specs[i].is_unbounded() || route.columns == nullptr) continue;
    // A worker's chunk may start anywhere, but it lies within two that start at multiples.
    widest.list[i] = route.columns->largest_slice(2 * chunk_rows, chunk_rows).list[i];
  }
  return {chunk_rows, widest.packed_size()};
}

ScratchNeed need_with(std::int64_t chunk_rows, const Route& route, std::int64_t rows) {
  const std::int64_t buffers = chunks_of(route, chunk_rows).scratch_size(rows);
  const ScratchNeed steps = steps_scratch_need(route, chunk_rows);
  return {.least = buffers + steps.least, .best = buffers + steps.best};
}

/// Zero if there is none.
std::int64_t tuned_chunk_rows(const Route& route, std::int64_t rows, Operands operands) {
  return std::min<std::int64_t>(rows, route.tuned(rows, operands)[knob::kChunkRows]);
}

}  // namespace

std::int64_t default_chunk_rows(std::int64_t rows, Operands operands, std::int64_t threads,
                                const std::function<bool(std::int64_t)>& fits) {
  const auto rows_at = [&](int depth) { return std::min(rows, threads * depth); };
  int depth = kLongDepth;
  if (operands == Operands::pinned) {
    while (depth > kShortDepth && rows < core::cuda::kChunksInFlight * rows_at(depth)) depth /= 2;
  } else if (rows > rows_at(kLongDepth)) {
    depth = rows < kRowsToRepayPinning ? 1 : kShortDepth;
  }
  while (depth > 1 && !fits(rows_at(depth))) depth /= 2;
  return rows_at(depth);
}

Chunking choose_chunks(const Route& route, std::int64_t rows, Operands operands,
                       std::int64_t scratch) {
  const auto fits = [&](std::int64_t chunk_rows) {
    return need_with(chunk_rows, route, rows).best <= scratch;
  };
  const std::int64_t tuned = tuned_chunk_rows(route, rows, operands);
  if (tuned != 0 && fits(tuned)) return chunks_of(route, tuned);
  return chunks_of(route, default_chunk_rows(rows, operands, resident_threads(route), fits));
}

ScratchNeed scratch_need(const Route& route, std::int64_t rows) {
  rows = std::clamp<std::int64_t>(rows, 1, tuning::kLargestSize);
  if (!route.is_pipelined()) return steps_scratch_need(route, rows);
  const std::int64_t threads = resident_threads(route);
  ScratchNeed need = need_with(std::min(rows, threads), route, rows);
  const auto allow = [&](std::int64_t chunk_rows) {
    if (chunk_rows > 0) need.best = std::max(need.best, need_with(chunk_rows, route, rows).best);
  };
  for (int depth = 2; depth <= kLongDepth; depth *= 2) allow(std::min(rows, threads * depth));
  for (const Operands operands : {Operands::pinned, Operands::pageable}) {
    allow(tuned_chunk_rows(route, rows, operands));
  }
  return need;
}

}  // namespace griffin::ec
