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
#include "ec/support/job_call.h"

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

/// Transactions of two outputs, none of them the wallet's, since matches are public.
Ledger leak_ledger() {
  Ledger ledger({0, 1, 2});
  for (int i = 0; i < 11; ++i) ledger.open();
  while (std::ssize(ledger.tweaks) < kLeakRows * 33) ledger.tweaks = ledger.tweaks + ledger.tweaks;
  ledger.tweaks.resize(std::size_t{kLeakRows} * 33);
  ledger.outputs = random_bytes(std::int64_t{kLeakRows} * 64, 1);
  ledger.offsets.clear();
  for (std::int64_t i = 0; i <= kLeakRows; ++i) ledger.offsets.push_back(2 * i);
  return ledger;
}

// The programs that the profiler runs, for the tests below.
TEST(EcLeaksProfilee, DISABLED_ScansWithEachPattern) {
  ScanCall call(leak_ledger(), kCuda);
  for (const Pattern pattern : kPatterns) {
    const Bytes keys = scalars_of(pattern, 3 + static_cast<unsigned>(pattern));
    copy({keys.data(), DType::uint8, {ec::kScalarSize}}, call.scan_key);
    ASSERT_THAT(call.run().outputs, testing::IsEmpty());
  }
}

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

/// Of the kernels whose names contain one of `kernels`, which are separated by |.
Counts profile(std::string_view profilee, std::string_view kernels) {
  const std::string command = fmt::format(
      "ncu --csv --print-units base --kernel-name 'regex:{}' --metrics {} '{}' "
      "--gtest_also_run_disabled_tests --gtest_filter='EcLeaksProfilee.*{}' 2>&1",
      kernels, fmt::join(kCounters, ","), std::filesystem::read_symlink("/proc/self/exe").string(),
      profilee);
  std::FILE* const pipe = popen(command.c_str(), "r");  // NOLINT(cert-env33-c)
  const std::regex row(
      R"re((\w+_time_\w+|row_step_kernel).*"([a-z0-9_]+\.sum)","[^"]*","([\d,]+)"\s*$)re");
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
  for (const auto& [key, values] : profile("RunsEachPattern", "_time_")) {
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

TEST_F(CudaEcLeaks, CountersOfALargeScanAgree) {
  const Counts counts = profile("ScansWithEachPattern", "_time_|row_step");
  for (const auto& [key, values] : counts) {
    fmt::print("{} {}: {}\n", key.first, key.second, fmt::join(values, " "));
    ASSERT_EQ(values.size() % kPatterns.size(), 0);
    const auto later = values.begin() + std::ssize(values) / std::ssize(kPatterns);
    EXPECT_TRUE(std::equal(later, values.end(), values.begin())) << key.first << ", " << key.second;
  }
  // Both multiplications, normalising, matching, and the row steps, which include the hash.
  EXPECT_EQ(counts.size(), 5 * kCounters.size());
}

constexpr int kTimedCalls = 1000;
constexpr int kTimedBatches = 16;  // Even ones are fixed.

/// Welch's t for the times of one fixed scalar against random ones, in random order, as in dudect
/// (Reparaz, Balasch and Verbauwhede, 2017).
double fixed_against_random(std::string_view name,
                            const std::function<double(unsigned)>& time_batch) {
  std::mt19937 random(4);
  std::vector<std::pair<double, unsigned>> times;
  for (int i = 0; i < kTimedCalls; ++i) {
    const unsigned which = random() % kTimedBatches;
    times.emplace_back(time_batch(which), which % 2);
  }

  // The slowest are interruptions, whose variance would hide a leak.
  std::ranges::sort(times);
  times.resize(kTimedCalls * 9 / 10);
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
  fmt::print("{}: fixed {:.3f} us, random {:.3f} us, t = {:.1f}\n", name, 1e6 * mean[0],
             1e6 * mean[1], t);
  return std::abs(t);
}

double seconds_of(const std::function<void()>& work) {
  core::cuda::Event start("test");
  core::cuda::Event end("test");
  start.record({});
  work();
  end.record({});
  end.synchronize();
  return end.seconds_since(start);
}

double fixed_against_random(Operation operation, const Route& route) {
  std::vector<GuardedBuffer> batches;
  for (unsigned i = 0; i < kTimedBatches; ++i) {
    batches.emplace_back(
        i % 2 == 0 ? scalars_of(Pattern::equal, 0) : scalars_of(Pattern::random, i),
        route.operands);
  }
  const Batch batch = leak_batch(operation);
  Call call(batch, route);
  const ec::KeyTable table(route.compute, 1, {.window = 16});
  call.options.table = &table;
  Buffer workspace(ec::workspace_size(kLeakRows, route.compute), route.compute);
  const std::string name = fmt::format("{}, {}", definition_of(operation).name, route.name);
  return fixed_against_random(name, [&](unsigned which) {
    const Dims shape{kLeakRows, ec::kScalarSize};
    copy(batches[which].view(DType::uint8, shape), call.scalars.view(shape));
    call.run(workspace);  // The host queues the timed call meanwhile, so its pace does not show.
    return seconds_of([&] { call.run(workspace); });
  });
}

constexpr double kThreshold = 4.5;  // Chance exceeds it once in 100,000 times.

TEST_F(CudaEcLeaks, TimesOfALargeScanAgree) {
  std::vector<Bytes> keys;
  for (unsigned i = 0; i < kTimedBatches; ++i) keys.push_back(random_bytes(32, i % 2 == 0 ? 0 : i));
  ScanCall call(leak_ledger(), kCuda);
  const auto time_scan = [&](unsigned which) {
    copy({keys[which].data(), DType::uint8, {ec::kScalarSize}}, call.scan_key);
    return seconds_of([&] { call.run(); });
  };
  EXPECT_LT(fixed_against_random("scan_silent_payments", time_scan), kThreshold);
}

TEST_F(CudaEcLeaks, TimesOfLargeBatchesAgreeInConstantTimeAlone) {
  for (const Operation operation : kOperations) {
    EXPECT_LT(fixed_against_random(operation, kCuda), kThreshold);
  }
  EXPECT_GT(fixed_against_random(Operation::public_keys, kCudaVariableTime), kThreshold);
}

}  // namespace
}  // namespace griffin::test
