#include "bench/ec/workload.h"

#include <algorithm>
#include <random>

#include "core/cpu.h"
#include "core/fail.h"
#include "ec/run/verify.h"

namespace griffin::bench {
namespace {

// Sampled rows come in runs, since each run takes its own copies from a GPU.
constexpr std::int64_t kSampleRuns = 128;
constexpr std::int64_t kRunRows = 32;

constexpr std::int64_t kStagedRows = 2 * kMega;
constexpr std::int64_t kOutSize = ec::point_size(ec::Format::compressed);
constexpr std::uint8_t kPoison = 0xff;

/// SplitMix64. It is one-to-one, so no two counters give the same word.
std::uint64_t scramble(std::uint64_t counter) {
  std::uint64_t bits = (counter + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

void generate(void* scalars, core::Range rows, std::uint64_t series) {
  constexpr std::int64_t kWordsPerRow = ec::kScalarSize / sizeof(std::uint64_t);
  const std::uint64_t first = (series << 40) + rows.begin * kWordsPerRow;
  const int workers = core::workers_for(rows.size(), 1 << 16, core::cpu_threads());
  core::run_workers(workers, [&](int worker) {
    const core::Range share = core::share_of(rows.size() * kWordsPerRow, workers, worker);
    for (std::int64_t i = share.begin; i < share.end; ++i) {
      static_cast<std::uint64_t*>(scalars)[i] = scramble(first + i);
    }
  });
}

TensorView rows_of(Buffer& buffer, core::Range rows, std::int64_t width) {
  return {static_cast<std::uint8_t*>(buffer.data()) + rows.begin * width,
          DType::uint8,
          {rows.size(), width},
          buffer.device()};
}

void fill_scalars(Buffer& scalars, std::uint64_t series) {
  const std::int64_t rows = scalars.size() / ec::kScalarSize;
  if (scalars.device().is_cpu()) return generate(scalars.data(), {0, rows}, series);
  Buffer staged(std::min(rows, kStagedRows) * ec::kScalarSize);
  for (std::int64_t first = 0; first < rows; first += kStagedRows) {
    const core::Range part{first, std::min(rows, first + kStagedRows)};
    generate(staged.data(), part, series);
    copy(rows_of(staged, {0, part.size()}, ec::kScalarSize),
         rows_of(scalars, part, ec::kScalarSize));
    synchronize(scalars.device());
  }
}

void fill_points(Buffer& points, ec::Format format, std::uint64_t series) {
  const std::int64_t rows = points.size() / ec::point_size(format);
  Buffer logarithms(rows * ec::kScalarSize, points.device());
  Buffer status(rows, points.device());
  fill_scalars(logarithms, series);
  ec::public_keys(rows_of(logarithms, {0, rows}, ec::kScalarSize),
                  rows_of(points, {0, rows}, ec::point_size(format)),
                  status.view(DType::uint8, {rows}), {.format = format, .constant_time = false});
  synchronize(points.device());
}

void poison(const TensorView& view) {
  const std::vector<std::uint8_t> bytes(view.numel(), kPoison);
  copy({bytes.data(), DType::uint8, view.shape}, view);
  synchronize(view.device);
}

/// The rows of `ranges`, one after another, on the host. A shared value comes alone.
Buffer gather(Buffer& buffer, std::vector<core::Range> ranges, std::int64_t width,
              bool shared = false) {
  if (buffer.size() == 0) return {};
  if (shared) ranges = {{0, 1}};
  std::int64_t rows = 0;
  for (const core::Range range : ranges) rows += range.size();
  Buffer gathered(rows * width);
  std::int64_t next = 0;
  for (const core::Range range : ranges) {
    copy(rows_of(buffer, range, width), rows_of(gathered, {next, next + range.size()}, width));
    next += range.size();
  }
  synchronize(buffer.device());
  return gathered;
}

ec::Job make_job(const Shape& shape, Buffer& points, Buffer& scalars, Buffer& out, Buffer& status) {
  ec::Job job(
      {shape.rows,
       {{.data = scalars.data(), .width = ec::kScalarSize, .is_shared = shape.shared_scalar},
        {.data = out.data(), .width = kOutSize, .is_output = true},
        {.data = status.data(), .width = 1, .is_output = true}}});
  if (shape.operation == &ec::kPublicKeys) return job;
  job.list.insert(job.list.begin(), {.data = points.data(),
                                     .width = ec::point_size(shape.point_format),
                                     .is_shared = shape.shared_point});
  return job;
}

}  // namespace

std::string describe(const Shape& shape) {
  const std::string count = shape.rows % kMega == 0  ? fmt::format("{}M", shape.rows / kMega)
                            : shape.rows % 1024 == 0 ? fmt::format("{}K", shape.rows / 1024)
                                                     : fmt::format("{}", shape.rows);
  const char* mode = shape.constant_time ? ", constant time" : "";
  if (shape.operation == &ec::kPublicKeys) return count + " keys" + mode;
  const char* format = shape.point_format == ec::Format::compressed ? "compressed" : "uncompressed";
  return fmt::format("{} rows, {}, {}{}", count,
                     shape.shared_point ? "one point" : fmt::format("{} points", format),
                     shape.shared_scalar ? "one scalar" : "a scalar a row", mode);
}

Workload::Workload(const Shape& shape, Device device, bool pinned, int seed) : shape_(shape) {
  const auto allocate = [&](std::int64_t width, bool shared = false) {
    const std::int64_t bytes = shared ? width : shape.rows * width;
    return pinned ? Buffer::pinned(bytes) : Buffer(bytes, device);
  };
  const std::uint64_t series = std::uint64_t{2} * seed;
  scalars_ = allocate(ec::kScalarSize, shape.shared_scalar);
  fill_scalars(scalars_, series);
  if (shape.operation != &ec::kPublicKeys) {
    points_ = allocate(ec::point_size(shape.point_format), shape.shared_point);
    fill_points(points_, shape.point_format, series + 1);
  }
  out_ = allocate(kOutSize);
  status_ = allocate(1);
  reset(shape.rows);
}

void Workload::reset(std::int64_t rows) {
  shape_.rows = rows;
  poison(rows_of(status_, {0, rows}, 1));
  samples_.clear();
  std::mt19937_64 random(rows);
  const std::int64_t runs = std::min(kSampleRuns, core::ceil_div(rows, kRunRows));
  for (std::int64_t run = 0; run < runs; ++run) {
    const core::Range share = core::share_of(rows, runs, run);
    const std::int64_t length = std::min(kRunRows, share.size());
    const std::int64_t latest = share.end - length;
    // The batch's last rows are where a tail would be dropped.
    const std::int64_t first =
        run == runs - 1 ? latest : std::uniform_int_distribution(share.begin, latest)(random);
    samples_.push_back({first, first + length});
    poison(rows_of(out_, samples_.back(), kOutSize));
  }
}

ec::Multiplication Workload::job() {
  const ec::Job job = make_job(shape_, points_, scalars_, out_, status_);
  const ec::Form form = shape_.operation->forms.front();
  return form == ec::Form::fixed_base ? job.fixed_base(0, 1, 2) : job.with_points(form, 0, 1, 2, 3);
}

void Workload::run(ec::Options options, StreamView stream) {
  options.constant_time = shape_.constant_time;
  const auto operand = [this](Buffer& buffer, std::int64_t width, bool shared = false) {
    return buffer.view(DType::uint8, shared ? Dims{width} : Dims{shape_.rows, width});
  };
  const TensorView scalars = operand(scalars_, ec::kScalarSize, shape_.shared_scalar);
  const TensorView out = operand(out_, kOutSize);
  const TensorView status = status_.view(DType::uint8, {shape_.rows});
  if (shape_.operation == &ec::kPublicKeys) {
    return ec::public_keys(scalars, out, status, options, {}, stream);
  }
  const auto function = shape_.operation == &ec::kMultiply ? ec::multiply : ec::tweak_add;
  function(operand(points_, ec::point_size(shape_.point_format), shape_.shared_point), scalars, out,
           status, options, {}, stream);
}

void Workload::verify_rows(const std::vector<core::Range>& ranges) {
  const Buffer all_status = gather(status_, {{0, shape_.rows}}, 1);
  const auto* first = static_cast<const ec::Status*>(all_status.data());
  const std::int64_t failed = shape_.rows - std::count(first, first + shape_.rows, ec::Status::ok);
  if (failed != 0)
    core::fail("bench", "{} of {} have a status other than ok", failed, describe(shape_));

  Buffer points = gather(points_, ranges, ec::point_size(shape_.point_format), shape_.shared_point);
  Buffer scalars = gather(scalars_, ranges, ec::kScalarSize, shape_.shared_scalar);
  Buffer out = gather(out_, ranges, kOutSize);
  Buffer status = gather(status_, ranges, 1);
  ec::Job gathered = make_job(shape_, points, scalars, out, status);
  gathered.rows = status.size();
  ec::verify(*shape_.operation, gathered, {0, gathered.rows}, ec::Verify::all);
}

std::string Workload::verify() {
  verify_rows(samples_);
  std::int64_t rows = 0;
  for (const core::Range range : samples_) rows += range.size();
  return fmt::format("{} rows equal libsecp256k1's, and every status is ok", rows);
}

void Workload::verify_all() { verify_rows({{0, shape_.rows}}); }

void Workload::download(Buffer& host) {
  copy(rows_of(out_, {0, shape_.rows}, kOutSize), rows_of(host, {0, shape_.rows}, kOutSize));
  synchronize(device());
}

}  // namespace griffin::bench
