/// Constant time on a GPU, by what can be observed there: the profiler's counters, and the time.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <map>
#include <numeric>
#include <random>
#include <regex>

#include "core/cuda/event.h"
#include "core/gpu.h"
#include "ec/support/call.h"

namespace griffin::test {
namespace {

using CudaEcLeaks = CudaTest;

/// Two turns of Hopper's multiprocessors, the second of them ragged.
constexpr int kLeakRows = 100'001;

enum class Pattern : std::uint8_t { random, equal, sparse, dense };
constexpr std::array kPatterns{Pattern::random, Pattern::equal, Pattern::sparse, Pattern::dense};

/// Valid scalars, since validity is public. Sparse ones have one bit set, and dense ones one clear.
Bytes scalars_of(Pattern pattern, unsigned seed) {
  std::mt19937 random(seed);
  Bytes scalars(kLeakRows * ec::kScalarSize);
  for (auto row = scalars.begin(); row != scalars.end(); row += ec::kScalarSize) {
    if (pattern == Pattern::equal) random.seed(seed);
    if (pattern == Pattern::random || pattern == Pattern::equal) {
      std::generate_n(row, ec::kScalarSize, std::ref(random));
      continue;
    }
    std::fill_n(row, ec::kScalarSize, pattern == Pattern::dense ? 0xff : 0);
    const unsigned bit = random() % 128;
    row[bit / 8] ^= 1 << bit % 8;
    if (pattern == Pattern::dense) row[0] &= 0x7f;
  }
  return scalars;
}

/// Every row has a point of its own among these, whatever its scalar.
Batch leak_batch(Operation operation) {
  Batch batch{.operation = operation, .scalars = scalars_of(Pattern::random, 1)};
  if (operation == Operation::public_keys) return batch;
  batch.point_format = ec::Format::uncompressed;
  const Bytes points = points_of(random_numbers(11, 2), batch.point_format);
  while (std::ssize(batch.points) < kLeakRows * point_size(batch.point_format)) {
    batch.points.insert(batch.points.end(), points.begin(), points.end());
  }
  return batch;
}

// The program that the profiler runs, for the test below.
TEST(EcLeaksProfilee, DISABLED_RunsEachPattern) {
  const auto run_patterns = [](Operation operation, const Route& route) {
    const Batch batch = leak_batch(operation);
    Call call(batch, route);
    for (const Pattern pattern : kPatterns) {
      call.scalars.write(scalars_of(pattern, 3));
      call.run();
      ASSERT_THAT(call.status.read(), testing::Each(0));
    }
  };
  for (const Operation operation : kOperations) run_patterns(operation, kCuda);
  run_patterns(Operation::public_keys, kCudaVariableTime);
}

/// For each kernel and counter, its value in each launch.
using Counts = std::map<std::pair<std::string, std::string>, std::vector<std::int64_t>>;

constexpr std::array kCounters{"smsp__inst_executed.sum",
                               "smsp__sass_branch_targets_threads_divergent.sum",
                               "sm__sass_sectors_mem_global.sum", "sm__sass_sectors_mem_local.sum",
                               "smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared.sum"};

Counts profile_patterns() {
  const std::string command = fmt::format(
      "ncu --csv --print-units base --kernel-name regex:_time_ --metrics {} '{}' "
      "--gtest_also_run_disabled_tests --gtest_filter='EcLeaksProfilee.*' 2>&1",
      fmt::join(kCounters, ","), std::filesystem::read_symlink("/proc/self/exe").string());
  std::FILE* const pipe = popen(command.c_str(), "r");  // NOLINT(cert-env33-c)
  const std::regex row(R"re((\w+_time_\w+).*"([a-z0-9_]+\.sum)","[^"]*","([\d,]+)"\s*$)re");
  Counts counts;
  std::string others;
  std::array<char, 2048> line{};
  while (std::fgets(line.data(), line.size(), pipe) != nullptr) {
    std::cmatch match;
    if (!std::regex_search(line.data(), match, row)) {
      others += line.data();
      continue;
    }
    std::string digits = match[3];
    std::erase(digits, ',');
    counts[{match[1], match[2]}].push_back(std::stoll(digits));
  }
  EXPECT_EQ(pclose(pipe), 0) << others;
  return counts;
}

TEST_F(CudaEcLeaks, CountersOfLargeBatchesAgreeInConstantTimeAlone) {
  int agreeing_series = 0;
  int variable_time_leaks = 0;
  for (const auto& [key, values] : profile_patterns()) {
    const auto& [kernel, counter] = key;
    fmt::print("{} {}: {}\n", kernel, counter, fmt::join(values, " "));
    ASSERT_EQ(values.size() % kPatterns.size(), 0);
    for (auto first = values.begin(); first != values.end(); first += kPatterns.size()) {
      const bool agree = std::equal(first + 1, first + kPatterns.size(), first);
      if (kernel.starts_with("constant_time")) {
        EXPECT_TRUE(agree) << kernel << ", " << counter;
        ++agreeing_series;
      } else if (!agree) {
        ++variable_time_leaks;
      }
    }
  }
  EXPECT_EQ(agreeing_series, 2 * kOperations.size() * kCounters.size());  // Two kernels a call.
  EXPECT_GT(variable_time_leaks, 0);
}

/// Welch's t for the times of one fixed scalar against random ones, in random order, as in dudect
/// (Reparaz, Balasch and Verbauwhede, 2017).
double fixed_against_random(Operation operation, const Route& route) {
  constexpr int kCalls = 1000;
  constexpr int kBatches = 16;  // Even ones are fixed.
  std::vector<GuardedBuffer> batches;
  for (unsigned i = 0; i < kBatches; ++i) {
    batches.emplace_back(
        i % 2 == 0 ? scalars_of(Pattern::equal, 0) : scalars_of(Pattern::random, i),
        route.operands);
  }
  const Batch batch = leak_batch(operation);
  Call call(batch, route);
  const ec::KeyTable table(route.compute, 1, {.window = 16});
  call.options.table = &table;
  Buffer workspace(ec::workspace_size(kLeakRows, route.compute), route.compute);

  std::mt19937 random(4);
  std::vector<std::pair<double, unsigned>> times;
  core::cuda::Event start("test");
  core::cuda::Event end("test");
  for (int i = 0; i < kCalls; ++i) {
    const unsigned which = random() % kBatches;
    const Dims shape{kLeakRows, ec::kScalarSize};
    copy(batches[which].view(DType::uint8, shape), call.scalars.view(shape));
    call.run(workspace);  // The host queues the timed call meanwhile, so its pace does not show.
    start.record({});
    call.run(workspace);
    end.record({});
    end.synchronize();
    times.emplace_back(end.seconds_since(start), which % 2);
  }

  // The slowest are interruptions, whose variance would hide a leak.
  std::ranges::sort(times);
  times.resize(kCalls * 9 / 10);
  std::array<double, 2> count{};
  std::array<double, 2> mean{};
  std::array<double, 2> squares{};
  for (const auto& [seconds, kind] : times) {
    const double step = seconds - mean[kind];
    mean[kind] += step / ++count[kind];
    squares[kind] += step * (seconds - mean[kind]);
  }
  const auto variance_of_mean = [&](int i) { return squares[i] / (count[i] - 1) / count[i]; };
  const double t = (mean[0] - mean[1]) / std::sqrt(variance_of_mean(0) + variance_of_mean(1));
  fmt::print("{}, {}: fixed {:.3f} us, random {:.3f} us, t = {:.1f}\n",
             definition_of(operation).name, route.name, 1e6 * mean[0], 1e6 * mean[1], t);
  return std::abs(t);
}

TEST_F(CudaEcLeaks, TimesOfLargeBatchesAgreeInConstantTimeAlone) {
  constexpr double kThreshold = 4.5;  // Chance exceeds it once in 100,000 times.
  for (const Operation operation : kOperations) {
    EXPECT_LT(fixed_against_random(operation, kCuda), kThreshold);
  }
  EXPECT_GT(fixed_against_random(Operation::public_keys, kCudaVariableTime), kThreshold);
}

}  // namespace
}  // namespace griffin::test
