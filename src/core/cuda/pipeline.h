/// Running any list of host columns through a GPU in chunks, with the copies overlapping the
/// kernels. It shows no CUDA type.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "core/columns.h"
#include "griffin/buffer.h"
#include "griffin/stream.h"

namespace griffin::core::cuda {

/// One for each of uploading, computing and downloading.
inline constexpr int kChunksInFlight = 3;

struct Chunking {
  std::int64_t rows = 0;         ///< Of every chunk but the last.
  std::int64_t buffer_size = 0;  ///< At least the `packed_size` of a chunk, and as aligned.

  /// How many chunks of a job are on the GPU at once.
  [[nodiscard]] int in_flight(std::int64_t total_rows) const {
    return total_rows > rows ? kChunksInFlight : 1;
  }
  /// What they take of the scratch.
  [[nodiscard]] std::int64_t scratch_size(std::int64_t total_rows) const {
    return in_flight(total_rows) * buffer_size;
  }
};

struct PipelineJob {
  std::string_view operation;
  Columns columns;    ///< On the host, with at least one row.
  Workspace scratch;  ///< On the GPU: the chunks, and then the kernels' own.
  StreamView stream;  ///< The kernels run on it, after the work that it already has.

  /// `pageable` says whether much of the data has to be staged through pinned memory.
  std::function<Chunking(bool pageable)> choose_chunks;
  /// Queues the kernels for a chunk in GPU memory. The GPU is current.
  std::function<void(const Columns& chunk, const Workspace& scratch)> queue;
  /// Gets each chunk once its outputs are in place, while the GPU works on later ones.
  std::function<void(Range rows)> on_finished;
};

/// In seconds. The stages overlap.
struct PipelineTimes {
  double staging = 0;
  double upload = 0;
  double compute = 0;
  double download = 0;
};

/// Returns with the outputs in place. Even if it fails or is interrupted, no copy outlasts it, and
/// the scratch and every staged copy of a secret column are wiped.
PipelineTimes run_pipeline(const PipelineJob& job);

}  // namespace griffin::core::cuda
