// The pipeline's schedule, on a simulated GPU.
#include <gmock/gmock.h>

#include <numeric>
#include <stdexcept>
#include <thread>

#include "core/cuda/pipeline_schedule.h"
#include "core/simulated_gpu.h"

namespace griffin::test {
namespace {

/// Five columns: secrets, an absent one, a shared one, secret results, and a public byte a row.
/// Secret bytes, and no others, have their top bit set.
class PipelineCase {
 public:
  static constexpr std::int64_t kChunkRows = 100;

  /// Bit i of `pinned` pins the i-th of the four arrays.
  PipelineCase(std::int64_t rows, unsigned pinned, unsigned seed)
      : gpu(seed), secrets_(3 * rows), results_(2 * rows), flags_(rows) {
    std::mt19937 random(seed);
    for (std::uint8_t& byte : secrets_) byte = random() | kSecretBit;
    for (const Bytes* array : {&secrets_, &shared_, &results_, &flags_}) {
      if (pinned % 2 == 1) gpu.pinned.emplace_back(*array);
      pinned /= 2;
    }
    const core::Columns columns{
        rows,
        {{.data = secrets_.data(), .width = 3, .is_secret = true},
         {},
         {.data = shared_.data(), .width = 2, .is_shared = true},
         {.data = results_.data(), .width = 2, .is_output = true, .is_secret = true},
         {.data = flags_.data(), .width = 1, .is_output = true}}};
    const std::int64_t chunk_rows = std::min(rows, kChunkRows);
    const core::cuda::Chunking chunking{chunk_rows, columns.slice({0, chunk_rows}).packed_size()};
    scratch_.resize(chunking.scratch_size(rows) + kKernelScratch, 1);
    job_ = {.operation = "test",
            .columns = columns,
            .scratch = {scratch_.data(), std::ssize(scratch_), Device::cpu()},
            .stream = {},
            .choose_chunks =
                [this, chunking](bool is_pageable) {
                  pageable = is_pageable;
                  return chunking;
                },
            .queue = std::bind_front(&PipelineCase::queue, this),
            .on_finished = std::bind_front(&PipelineCase::check, this)};
  }

  core::cuda::PipelineTimes run() { return core::cuda::Pipeline<SimulatedGpu>(job_).run(); }

  void expect_nothing_left() const {
    EXPECT_TRUE(gpu.is_idle());
    EXPECT_EQ(std::ranges::count(scratch_, 0), std::ssize(scratch_));
    EXPECT_TRUE(std::ranges::all_of(gpu.last_staged, [](int byte) { return byte < kSecretBit; }));
  }

  SimulatedGpu gpu;
  bool pageable = false;
  std::int64_t queued_rows = 0;
  std::int64_t finished_rows = 0;
  std::function<void()> after_queueing = [] {};
  std::function<void()> after_finishing = [] {};

 private:
  using Bytes = std::vector<std::uint8_t>;
  static constexpr int kSecretBit = 0x80;
  static constexpr std::int64_t kKernelScratch = 64;

  void queue(const core::Columns& chunk, const Workspace& scratch) {
    EXPECT_EQ(chunk.list[1].data, nullptr);
    EXPECT_EQ(scratch.size, kKernelScratch);
    SimulatedGpu::launch({}, [chunk, scratch] {
      std::memset(scratch.data, kSecretBit, scratch.size);
      for (std::int64_t row = 0; row < chunk.rows; ++row) {
        const std::uint8_t* secret = chunk.list[0].row(row);
        for (const int i : {0, 1})
          chunk.list[3].row(row)[i] = secret[i] ^ chunk.list[2].row(row)[i];
        *chunk.list[4].row(row) = secret[2] ^ kSecretBit;
      }
    });
    queued_rows += chunk.rows;
    after_queueing();
  }

  void check(core::Range rows) {
    EXPECT_EQ(rows.begin, finished_rows);
    finished_rows = rows.end;
    // The GPU has three more chunks to work on meanwhile.
    EXPECT_EQ(queued_rows, std::min(job_.columns.rows, rows.end + 3 * kChunkRows));
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      ASSERT_EQ(results_[2 * row], secrets_[3 * row] ^ shared_[0]) << "row " << row;
      ASSERT_EQ(results_[2 * row + 1], secrets_[3 * row + 1] ^ shared_[1]) << "row " << row;
      ASSERT_EQ(flags_[row], secrets_[3 * row + 2] ^ kSecretBit) << "row " << row;
    }
    after_finishing();
  }

  Bytes secrets_;
  Bytes shared_{0x15, 0x6a};
  Bytes results_;
  Bytes flags_;
  Bytes scratch_;
  core::cuda::PipelineJob job_;
};

TEST(Pipeline, MovesEveryRowInAnyOrderOfTheStreams) {
  unsigned seed = 0;
  for (const std::int64_t rows : {3, 100, 101, 300, 301, 1037}) {
    for (unsigned draw = 0; draw < 64; ++draw) {
      const unsigned pinned = draw / 4;
      SCOPED_TRACE(testing::Message() << rows << " rows, pinned " << pinned << ", seed " << seed);
      PipelineCase job(rows, pinned, seed++);
      const std::int64_t chunks = core::ceil_div(rows, PipelineCase::kChunkRows);
      EXPECT_EQ(job.run().compute, chunks);  // Every stage takes a simulated second.
      EXPECT_EQ(job.finished_rows, rows);
      job.expect_nothing_left();
      // Only the secrets and the results are bulky.
      EXPECT_EQ(job.pageable, (pinned & 0b0101) != 0b0101);
      // A copy from pageable memory would make the host wait, and so end the overlap.
      EXPECT_TRUE(chunks == 1 || job.gpu.pageable_copies == 0);
      EXPECT_EQ(job.gpu.last_staged.empty(), chunks == 1 || pinned == 0b1111);
    }
  }
}

TEST(Pipeline, LeavesNoCopyRunningAndNoSecretAfterAFailure) {
  for (unsigned seed = 0; seed < 48; ++seed) {
    PipelineCase job(750, seed % 3 == 0 ? 0b1111 : 0, seed);
    (seed < 24 ? job.after_queueing : job.after_finishing) = [calls = seed % 24 / 3]() mutable {
      if (calls-- == 0) throw std::runtime_error("injected");
    };
    EXPECT_THROW(job.run(), std::runtime_error);
    job.expect_nothing_left();
  }
}

TEST(Pipeline, StopsAtTheChunkAfterAnInterrupt) {
  PipelineCase job(5000, 0, 0);
  const core::InterruptScope scope([&] { return job.finished_rows > 0; });
  job.after_finishing = [] { std::this_thread::sleep_for(2 * core::kPollInterval); };
  EXPECT_THROW(job.run(), core::Interrupted);
  EXPECT_EQ(job.finished_rows, PipelineCase::kChunkRows);
  job.expect_nothing_left();
}

TEST(Pipeline, MovesGroupsOfAnySize) {
  constexpr std::int64_t kRows = 1037;
  SimulatedGpu gpu(1);
  std::vector<std::int64_t> offsets{0};
  std::vector<std::uint8_t> values;
  std::vector<std::uint8_t> expected;
  for (std::int64_t row = 0; row < kRows; ++row) {
    // One chunk has no value at all, and a later one has the most.
    const std::int64_t size = row / 100 == 2 ? 0 : row == 777 ? 5001 : row % 4;
    values.insert(values.end(), size, row % 100);
    offsets.push_back(std::ssize(values));
    expected.push_back(size * (row % 100));
  }
  std::vector<std::uint8_t> sums(kRows);
  const core::Columns columns{kRows,
                              {{.data = values.data(), .width = 1, .offsets = offsets.data()},
                               {.data = offsets.data(), .width = 8, .has_end = true},
                               {.data = sums.data(), .width = 1, .is_output = true}}};
  const core::cuda::Chunking chunking{100, columns.largest_slice(100, 100).packed_size()};
  std::vector<std::uint8_t> scratch(chunking.scratch_size(kRows));
  const auto queue = [](const core::Columns& chunk, const Workspace& /*scratch*/) {
    SimulatedGpu::launch({}, [chunk] {
      const auto* const bounds = static_cast<const std::int64_t*>(chunk.list[1].data);
      const auto at = [&](std::int64_t row) {
        return chunk.list[0].row(0) + (bounds[row] - bounds[0]);
      };
      for (std::int64_t row = 0; row < chunk.rows; ++row) {
        *chunk.list[2].row(row) = std::accumulate(at(row), at(row + 1), 0);
      }
    });
  };
  const core::cuda::PipelineJob job{"test",
                                    columns,
                                    {scratch.data(), std::ssize(scratch), Device::cpu()},
                                    {},
                                    [&](bool /*pageable*/) { return chunking; },
                                    queue,
                                    [](core::Range /*rows*/) {}};
  core::cuda::Pipeline<SimulatedGpu>(job).run();
  EXPECT_EQ(sums, expected);
  EXPECT_EQ(gpu.pageable_copies, 0);
}

}  // namespace
}  // namespace griffin::test
