/// How host operands are cut into chunks for core's pipeline. Plain host code.
#pragma once

#include <cstdint>
#include <functional>

#include "core/cuda/pipeline.h"
#include "ec/run/route.h"

namespace griffin::ec {

namespace knob {

inline constexpr tuning::Knob kChunkRows{
    .name = "chunk_rows", .least = 1 << 10, .most = 1 << 23, .counts_rows = true};

}  // namespace knob

/// The untuned rows of a chunk, on a GPU that runs `threads` at once. It halves them until they
/// fit, but not below one a thread.
std::int64_t default_chunk_rows(std::int64_t rows, Operands operands, std::int64_t threads,
                                const std::function<bool(std::int64_t)>& fits);

/// For a pipelined route with that many bytes of scratch.
core::cuda::Chunking choose_chunks(const Route& route, std::int64_t rows, Operands operands,
                                   std::int64_t scratch);

/// All the scratch of a call on any route: the steps', and in a pipeline the chunks in flight.
ScratchNeed scratch_need(const Route& route, std::int64_t rows);

}  // namespace griffin::ec
