/// The pipeline's order of work: triple buffering on three streams. While one chunk is uploaded,
/// the one before is computed and the one before that downloaded. Meanwhile the host stages
/// pageable memory through pinned buffers, and hands finished chunks to the caller.
///
/// `Gpu` is all that it asks of CUDA, so that the tests can run it on a simulated GPU.
#pragma once

#include <algorithm>
#include <deque>
#include <optional>

#include "core/cpu.h"
#include "core/cuda/pipeline.h"
#include "core/interrupt.h"
#include "core/log.h"
#include "core/memory_tasks.h"
#include "core/stopwatch.h"

namespace griffin::core::cuda {

template <class Gpu>
class Pipeline {
 public:
  explicit Pipeline(const PipelineJob& job) : job_(job) {
    const Scope scope(job.operation, device());
    const std::int64_t rows = job.columns.rows;
    // Only the columns in pageable memory keep their width here.
    Columns staged = job.columns;
    for (Column& column : staged.list) {
      if (column.bytes(rows) > 0 && Gpu::is_pinned(job.operation, column.data)) column.width = 0;
    }
    const auto is_bulky = [&](const Column& column) { return column.bytes(rows) > rows; };
    chunking_ = job.choose_chunks(std::ranges::any_of(staged.list, is_bulky));

    // A single chunk has nothing to overlap with: it is copied directly, on the caller's stream.
    const bool overlaps = chunks() > 1;
    if (overlaps) {
      upload_stream_.emplace(device());
      download_stream_.emplace(device());
    } else {
      for (Column& column : staged.list) column.width = 0;
    }
    const Columns largest = job.columns.largest_slice(chunking_.rows, chunking_.rows);
    staged = staged.largest_slice(chunking_.rows, chunking_.rows);
    auto* memory = static_cast<std::byte*>(job.scratch.data);
    for (int i = 0; i < chunking_.in_flight(rows); ++i, memory += chunking_.buffer_size) {
      Slot& slot = slots_.emplace_back(job.operation);
      if (staged.packed_size() > 0) slot.staging.emplace(job.operation, staged.packed_size());
      slot.staged = staged.packed_into(slot.staging ? slot.staging->data() : nullptr);
      slot.on_device = largest.packed_into(memory);
    }
    kernel_scratch_ = {memory, job.scratch.size - chunking_.scratch_size(rows), device()};
    log_debug(job.operation, "{} chunks of {} rows, {}", chunks(), chunking_.rows,
              !overlaps                  ? "copied plainly"
              : staged.packed_size() > 0 ? "through pinned buffers"
                                         : "from pinned memory");
  }

  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  ~Pipeline() {
    Gpu::drain(device(), upload_stream());
    Gpu::drain(device(), download_stream());
    Gpu::queue_wipe(job_.scratch, job_.stream);
    for (const Slot& slot : slots_) {
      for (const Column& column : slot.staged.list) {
        if (column.is_secret) wipe(column.data, column.bytes(slot.staged.rows));
      }
    }
    Gpu::drain(device(), job_.stream);
  }

  PipelineTimes run() {
    // The scratch, and perhaps the inputs, are ready only after the caller's earlier work.
    Gpu::synchronize(job_.operation, device(), job_.stream);
    const std::int64_t in_flight = std::ssize(slots_);
    for (std::int64_t chunk = 0; chunk < chunks() + in_flight; ++chunk) {
      check_interrupt();
      const std::int64_t oldest = chunk - in_flight;
      if (oldest >= 0) await(oldest);
      exchange_staged(oldest, chunk);
      if (chunk < chunks()) start(chunk);
      if (oldest >= 0) job_.on_finished(rows_of(oldest));
    }
    return times_;
  }

 private:
  using Scope = typename Gpu::Scope;

  /// A chunk's work on one stream, between two events.
  struct Stage {
    explicit Stage(std::string_view operation) : start(operation), end(operation) {}
    [[nodiscard]] double seconds() const { return end.seconds_since(start); }

    typename Gpu::Event start;
    typename Gpu::Event end;
  };

  /// What one chunk in flight needs.
  struct Slot {
    explicit Slot(std::string_view operation)
        : upload(operation), compute(operation), download(operation) {}

    std::optional<typename Gpu::Staging> staging;
    Columns staged;  ///< In `staging`. A column that needs none has a null pointer.
    Columns on_device;
    Stage upload;
    Stage compute;
    Stage download;
  };

  [[nodiscard]] Device device() const { return job_.scratch.device; }
  [[nodiscard]] std::int64_t chunks() const { return ceil_div(job_.columns.rows, chunking_.rows); }
  [[nodiscard]] Range rows_of(std::int64_t chunk) const {
    return {chunk * chunking_.rows, std::min(job_.columns.rows, (chunk + 1) * chunking_.rows)};
  }
  [[nodiscard]] Slot& slot_of(std::int64_t chunk) { return slots_[chunk % slots_.size()]; }
  [[nodiscard]] StreamView upload_stream() const {
    return upload_stream_ ? StreamView(*upload_stream_) : job_.stream;
  }
  [[nodiscard]] StreamView download_stream() const {
    return download_stream_ ? StreamView(*download_stream_) : job_.stream;
  }

  /// Takes the outputs of `oldest` out of its slot, and puts the inputs of `next` in. Either may
  /// lie outside the job.
  void exchange_staged(std::int64_t oldest, std::int64_t next) {
    const Stopwatch stopwatch(times_.staging);
    Columns& staged = slot_of(next).staged;
    const Columns leaving = job_.columns.slice(oldest >= 0 ? rows_of(oldest) : Range{});
    const Columns coming = job_.columns.slice(next < chunks() ? rows_of(next) : Range{});
    MemoryTasks tasks;
    for (std::size_t i = 0; i < staged.list.size(); ++i) {
      const Column& column = staged.list[i];
      if (column.data == nullptr) continue;
      if (column.is_output) {
        tasks.copy(column.data, leaving.list[i].data, column.bytes(leaving.rows));
        tasks.prefault(coming.list[i].data, column.bytes(coming.rows));
      } else if (coming.rows > 0) {
        tasks.copy(coming.list[i].data, column.data, coming.list[i].bytes(coming.rows));
      }
    }
    tasks.run();
    if (coming.rows == 0) wipe_secrets(staged);
  }

  /// After a slot's last chunk: on all threads, and while the GPU still works on the other slots.
  static void wipe_secrets(Columns& staged) {
    MemoryTasks tasks;
    for (const Column& column : staged.list) {
      if (column.is_secret) tasks.wipe(column.data, column.bytes(staged.rows));
    }
    tasks.run();
    staged.list.clear();  // The destructor has nothing left to wipe.
  }

  void start(std::int64_t chunk) {
    Slot& slot = slot_of(chunk);
    Columns host = job_.columns.slice(rows_of(chunk));
    Columns on_device = host;
    for (std::size_t i = 0; i < host.list.size(); ++i) {
      if (void* const staged = slot.staged.list[i].data) host.list[i].data = staged;
      on_device.list[i].data = slot.on_device.list[i].data;
    }
    const auto transfer = [&](bool outputs, const Columns& from, const Columns& to,
                              StreamView stream) {
      for (std::size_t i = 0; i < from.list.size(); ++i) {
        const Column& column = from.list[i];
        if (column.is_output != outputs || column.bytes(from.rows) == 0) continue;
        Gpu::copy(job_.operation, device(), column.data, to.list[i].data, column.bytes(from.rows),
                  stream);
      }
    };

    const Scope scope(job_.operation, device());
    slot.upload.start.record(upload_stream());
    transfer(false, host, on_device, upload_stream());
    slot.upload.end.record(upload_stream());

    slot.upload.end.wait(job_.stream);
    slot.compute.start.record(job_.stream);
    job_.queue(on_device, kernel_scratch_);
    slot.compute.end.record(job_.stream);

    slot.compute.end.wait(download_stream());
    slot.download.start.record(download_stream());
    transfer(true, on_device, host, download_stream());
    slot.download.end.record(download_stream());
  }

  void await(std::int64_t chunk) {
    Slot& slot = slot_of(chunk);
    const Scope scope(job_.operation, device());
    slot.download.end.synchronize();
    times_.upload += slot.upload.seconds();
    times_.compute += slot.compute.seconds();
    times_.download += slot.download.seconds();
  }

  const PipelineJob& job_;
  Chunking chunking_;
  Workspace kernel_scratch_;
  PipelineTimes times_;
  std::optional<typename Gpu::Stream> upload_stream_;
  std::optional<typename Gpu::Stream> download_stream_;
  std::deque<Slot> slots_;
};

}  // namespace griffin::core::cuda
