// Host operands on a GPU. Chunks rotate through three sets of buffers, so that while one is
// uploaded the one before is computed and the one before that downloaded, each on a stream of its
// own. Meanwhile the host verifies finished chunks, and copies pageable memory to and from pinned.
#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <optional>
#include <utility>

#include "core/cpu.h"
#include "core/cuda/event.h"
#include "core/cuda/runtime.h"
#include "core/gpu.h"
#include "core/log.h"
#include "core/scratch.h"
#include "core/stopwatch.h"
#include "core/tuning/store.h"
#include "ec/cuda/backend.h"
#include "ec/cuda/passes.h"
#include "ec/cuda/shape.h"
#include "ec/tuning_case.h"

namespace griffin::ec::cuda {
namespace {

using core::cuda::Event;
using core::cuda::native;

constexpr int kChunksInFlight = 3;

/// Rows for each GPU thread in a chunk. Longer chunks would add more to the time that the pipeline
/// takes to fill and drain than they save in inversions.
constexpr int kLongDepth = 16;

/// For a batch with too few long chunks to overlap. And for pageable operands: pinning memory is
/// slow, so they go through less of it, more often.
constexpr int kShortDepth = 4;

/// Fewer pageable rows take the shortest chunks, or if they fit in one long chunk, pin nothing.
constexpr std::int64_t kRowsToRepayPinning = 8 << 20;

/// The arrays of a job, in the order in which a chunk's buffer holds them.
enum Part { points_part, scalars_part, out_part, status_part };
constexpr int kParts = 4;
using PartSizes = std::array<std::int64_t, kParts>;

PartSizes part_sizes(const Job& job) {
  const auto rows_of = [&](const Column& column) { return column.is_shared() ? 1 : job.rows; };
  return {job.points.data == nullptr ? 0 : rows_of(job.points) * point_size(job.point_format),
          rows_of(job.scalars) * kScalarSize, job.rows * point_size(job.out_format), job.rows};
}

std::array<const void*, kParts> part_addresses(const Job& job) {
  return {job.points.data, job.scalars.data, job.out, job.status};
}

/// Room for `rows` rows in the widest formats.
std::int64_t buffer_size(Operation operation, std::int64_t rows) {
  const std::int64_t points = operation == Operation::public_keys ? 1 : 2;
  const std::int64_t row = points * point_size(Format::uncompressed) + kScalarSize + 1;
  return core::round_up(rows * row, core::kBufferAlignment) + kParts * core::kBufferAlignment;
}

/// The same job, with its arrays laid out in `buffer`.
Job relocated(Job job, void* buffer) {
  const PartSizes sizes = part_sizes(job);
  auto* next = static_cast<std::uint8_t*>(buffer);
  const auto claim = [&](Part part) {
    return std::exchange(next, next + core::round_up(sizes[part], core::kBufferAlignment));
  };
  if (job.points.data != nullptr) job.points.data = claim(points_part);
  job.scalars.data = claim(scalars_part);
  job.out = claim(out_part);
  job.status = reinterpret_cast<Status*>(claim(status_part));
  return job;
}

std::int64_t chunk_rows_at(int depth, Operation operation, std::int64_t rows, Device device) {
  const int processors = core::require_gpu(name_of(operation), device).processors;
  return std::min(rows, std::int64_t{processors} * kBlockThreads * depth);
}

/// All the chunk buffers of a job.
std::int64_t buffers_size(Operation operation, std::int64_t rows, std::int64_t chunk_rows) {
  return (rows > chunk_rows ? kChunksInFlight : 1) * buffer_size(operation, chunk_rows);
}

ScratchNeed need_with(std::int64_t chunk_rows, Operation operation, std::int64_t rows,
                      Device device) {
  const std::int64_t buffers = buffers_size(operation, rows, chunk_rows);
  const ScratchNeed kernels = scratch_need(operation, chunk_rows, device);
  return {.least = buffers + kernels.least, .best = buffers + kernels.best};
}

/// Zero if there is none.
std::int64_t tuned_chunk_rows(Operation operation, std::int64_t rows, Operands operands,
                              Device device) {
  const tuning::Values& tuned = tuning::look_up(device, case_of(operation, rows, operands));
  return std::min<std::int64_t>(rows, tuned[knob::kChunkRows]);
}

std::int64_t choose_chunk_rows(Operation operation, std::int64_t rows, Operands operands,
                               Device device, std::int64_t scratch) {
  const auto fits = [&](std::int64_t chunk_rows) {
    return need_with(chunk_rows, operation, rows, device).best <= scratch;
  };
  const std::int64_t tuned = tuned_chunk_rows(operation, rows, operands, device);
  if (tuned != 0 && fits(tuned)) return tuned;

  const auto rows_at = [&](int depth) { return chunk_rows_at(depth, operation, rows, device); };
  int depth = kLongDepth;
  if (operands == Operands::pinned) {
    while (depth > kShortDepth && rows < kChunksInFlight * rows_at(depth)) depth /= 2;
  } else if (rows > rows_at(kLongDepth)) {
    depth = rows < kRowsToRepayPinning ? 1 : kShortDepth;
  }
  while (depth > 1 && !fits(rows_at(depth))) depth /= 2;
  return rows_at(depth);
}

bool is_pinned(std::string_view operation, const void* address) {
  cudaPointerAttributes attributes{};
  GRIFFIN_CUDA_CHECK(operation, cudaPointerGetAttributes(&attributes, address));
  return attributes.type == cudaMemoryTypeHost;
}

/// One thread copies a fraction of what the link carries.
void copy_on_all_threads(const void* source, void* destination, std::int64_t bytes) {
  constexpr std::int64_t kLeastShare = 256 << 10;
  const int workers = core::workers_for(bytes, kLeastShare, core::cpu_threads());
  core::run_workers(workers, [=](int worker) {
    const core::Range share = core::share_of(bytes, workers, worker, core::kBufferAlignment);
    std::memcpy(static_cast<std::byte*>(destination) + share.begin,
                static_cast<const std::byte*>(source) + share.begin, share.size());
  });
}

/// A stretch of one stream's work, timed by events.
struct Stage {
  explicit Stage(std::string_view operation) : start(operation), end(operation) {}
  [[nodiscard]] double seconds() const { return end.seconds_since(start); }

  Event start;
  Event end;
};

/// What one chunk in flight needs.
struct Lane {
  Lane(std::string_view operation, void* device_buffer)
      : device_buffer(device_buffer), upload(operation), compute(operation), download(operation) {}

  void* device_buffer;
  Buffer staging;
  Stage upload;
  Stage compute;
  Stage download;
};

class Pipeline {
 public:
  Pipeline(const Job& job, const TableView& table, const Workspace& scratch, StreamView stream,
           Stats& stats)
      : job_(job), table_(table), scratch_(scratch), compute_stream_(stream), stats_(stats) {
    const auto addresses = part_addresses(job);
    const PartSizes sizes = part_sizes(job);
    for (int part = 0; part < kParts; ++part) {
      staged_[part] = sizes[part] > 0 && !is_pinned(operation(), addresses[part]);
    }
    const bool any_staged = std::find(staged_.begin(), staged_.end(), true) != staged_.end();
    const auto is_bulky = [&](Part part) { return staged_[part] && sizes[part] > job.rows; };
    const bool pageable = is_bulky(points_part) || is_bulky(scalars_part) || is_bulky(out_part);
    chunk_rows_ =
        choose_chunk_rows(job.operation, job.rows, pageable ? Operands::pageable : Operands::pinned,
                          device(), scratch.size);

    // A single chunk has nothing to overlap with: it is copied plainly, on the caller's stream.
    const bool overlaps = chunks() > 1;
    if (overlaps) {
      upload_stream_.emplace(device());
      download_stream_.emplace(device());
    } else {
      staged_ = {};
    }
    auto* memory = static_cast<std::byte*>(scratch.data);
    for (int i = 0; i < (overlaps ? kChunksInFlight : 1); ++i) {
      Lane& lane = lanes_.emplace_back(operation(), memory);
      memory += buffer_size(job.operation, chunk_rows_);
      if (overlaps && any_staged) lane.staging = Buffer::pinned(staging_offset(kParts));
    }
    kernel_scratch_ = {memory, scratch.size - buffers_size(job.operation, job.rows, chunk_rows_),
                       device()};
    core::log_debug(operation(), "{} chunks of {} rows, {}", chunks(), chunk_rows_,
                    !overlaps    ? "copied plainly"
                    : any_staged ? "through pinned buffers"
                                 : "from pinned memory");
  }

  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  /// After a failure too, no copy may outlive the caller's buffers and no secret stay behind.
  ~Pipeline() {
    const auto wait_for = [](StreamView stream) {
      core::cuda::warn_on_failure("cudaStreamSynchronize", cudaStreamSynchronize(native(stream)));
    };
    wait_for(upload_stream());
    wait_for(download_stream());
    core::cuda::warn_on_failure("cudaMemsetAsync", cudaMemsetAsync(scratch_.data, 0, scratch_.size,
                                                                   native(compute_stream_)));
    for (Lane& lane : lanes_) core::wipe(lane.staging.data(), lane.staging.size());
    wait_for(compute_stream_);
  }

  void run(const std::function<void(core::Range)>& verify) {
    // The scratch, and perhaps the operands, are ready only after the caller's earlier work.
    synchronize(device(), compute_stream_);
    const auto in_flight = static_cast<std::int64_t>(lanes_.size());
    for (std::int64_t chunk = 0; chunk < chunks() + in_flight; ++chunk) {
      const std::int64_t oldest = chunk - in_flight;
      if (oldest >= 0) finish(oldest);
      if (chunk < chunks()) start(chunk);
      if (oldest >= 0) verify(rows_of(oldest));
    }
  }

 private:
  [[nodiscard]] std::string_view operation() const { return name_of(job_.operation); }
  [[nodiscard]] Device device() const { return scratch_.device; }
  [[nodiscard]] std::int64_t chunks() const { return core::ceil_div(job_.rows, chunk_rows_); }
  [[nodiscard]] core::Range rows_of(std::int64_t chunk) const {
    return {chunk * chunk_rows_, std::min(job_.rows, (chunk + 1) * chunk_rows_)};
  }
  [[nodiscard]] Lane& lane_of(std::int64_t chunk) { return lanes_[chunk % lanes_.size()]; }
  [[nodiscard]] StreamView upload_stream() const {
    return upload_stream_ ? *upload_stream_ : compute_stream_;
  }
  [[nodiscard]] StreamView download_stream() const {
    return download_stream_ ? *download_stream_ : compute_stream_;
  }

  /// Only the pageable parts take room in a lane's staging buffer.
  [[nodiscard]] std::int64_t staging_offset(int part) const {
    const PartSizes sizes = part_sizes(job_.slice(rows_of(0)));
    std::int64_t offset = 0;
    for (int before = 0; before < part; ++before) {
      if (staged_[before]) offset += core::round_up(sizes[before], core::kBufferAlignment);
    }
    return offset;
  }

  [[nodiscard]] void* staging_of(Lane& lane, Part part) const {
    return static_cast<std::byte*>(lane.staging.data()) + staging_offset(part);
  }

  void prepare(const void* source, void* destination, std::int64_t bytes) {
    const core::Stopwatch stopwatch(stats_.prepare);
    copy_on_all_threads(source, destination, bytes);
  }

  void start(std::int64_t chunk) {
    Lane& lane = lane_of(chunk);
    const Job on_host = job_.slice(rows_of(chunk));
    const Job on_device = relocated(on_host, lane.device_buffer);
    const PartSizes sizes = part_sizes(on_host);
    auto host = part_addresses(on_host);
    for (const Part part : {points_part, scalars_part, out_part, status_part}) {
      if (!staged_[part]) continue;
      if (part < out_part) prepare(host[part], staging_of(lane, part), sizes[part]);
      host[part] = staging_of(lane, part);
    }
    const auto transfer = [&](Part part, const auto& from, const auto& to, StreamView stream) {
      if (sizes[part] == 0) return;
      core::gpu::copy(operation(), device(), from[part], const_cast<void*>(to[part]), sizes[part],
                      stream);
    };
    const auto gpu = part_addresses(on_device);

    lane.upload.start.record(upload_stream());
    for (const Part part : {points_part, scalars_part}) transfer(part, host, gpu, upload_stream());
    lane.upload.end.record(upload_stream());

    lane.upload.end.hold(compute_stream_);
    lane.compute.start.record(compute_stream_);
    queue_passes(on_device, table_, kernel_scratch_, compute_stream_);
    lane.compute.end.record(compute_stream_);

    lane.compute.end.hold(download_stream());
    lane.download.start.record(download_stream());
    for (const Part part : {out_part, status_part}) transfer(part, gpu, host, download_stream());
    lane.download.end.record(download_stream());
  }

  void finish(std::int64_t chunk) {
    Lane& lane = lane_of(chunk);
    lane.download.end.synchronize();
    stats_.upload += lane.upload.seconds();
    stats_.compute += lane.compute.seconds();
    stats_.download += lane.download.seconds();
    const Job on_host = job_.slice(rows_of(chunk));
    const PartSizes sizes = part_sizes(on_host);
    if (staged_[out_part]) prepare(staging_of(lane, out_part), on_host.out, sizes[out_part]);
    if (staged_[status_part])
      prepare(staging_of(lane, status_part), on_host.status, sizes[status_part]);
  }

  const Job& job_;
  TableView table_;
  Workspace scratch_;
  Workspace kernel_scratch_;
  StreamView compute_stream_;
  Stats& stats_;
  std::array<bool, kParts> staged_{};
  std::int64_t chunk_rows_ = 0;
  std::optional<Stream> upload_stream_;
  std::optional<Stream> download_stream_;
  std::deque<Lane> lanes_;
};

}  // namespace

ScratchNeed pipeline_scratch_need(Operation operation, std::int64_t rows, Device device) {
  ScratchNeed need = need_with(chunk_rows_at(1, operation, rows, device), operation, rows, device);
  const auto allow = [&](std::int64_t chunk_rows) {
    if (chunk_rows == 0) return;
    need.best = std::max(need.best, need_with(chunk_rows, operation, rows, device).best);
  };
  for (int depth = 2; depth <= kLongDepth; depth *= 2) {
    allow(chunk_rows_at(depth, operation, rows, device));
  }
  for (const Operands operands : {Operands::pinned, Operands::pageable}) {
    allow(tuned_chunk_rows(operation, rows, operands, device));
  }
  return need;
}

std::vector<tuning::Choice> pipeline_choices(Operation operation, std::int64_t rows, Device device,
                                             std::int64_t scratch) {
  std::vector<tuning::Choice> choices;
  for (const Operands operands : {Operands::pinned, Operands::pageable}) {
    const std::int64_t chunk_rows = choose_chunk_rows(operation, rows, operands, device, scratch);
    const tuning::Choice kernel = kernel_choice(
        operation, chunk_rows, device, scratch - buffers_size(operation, rows, chunk_rows));
    if (!choices.empty() && choices.back().part == kernel.part) choices.pop_back();
    choices.push_back(
        {case_of(operation, rows, operands), {{knob::kChunkRows, static_cast<int>(chunk_rows)}}});
    choices.push_back(kernel);
  }
  return choices;
}

void run_from_host(const Job& job, const TableView& table, const Workspace& scratch,
                   StreamView stream, const std::function<void(core::Range)>& verify,
                   Stats& stats) {
  const core::cuda::DeviceScope scope(name_of(job.operation), scratch.device);
  Pipeline(job, table, scratch, stream, stats).run(verify);
}

}  // namespace griffin::ec::cuda
