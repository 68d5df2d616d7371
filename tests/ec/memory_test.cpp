/// Tables, workspaces, memory caps and threads.
#include <algorithm>
#include <thread>

#include "core/settings.h"
#include "ec/math/big_endian.h"
#include "ec/run/chunks.h"
#include "ec/support/call.h"

namespace griffin::test {
namespace {

using ec::table_size;

using EcMemory = RouteTest;
GRIFFIN_ON_ROUTES(EcMemory, kCpu, kCpuVariableTime, kCuda, kCudaVariableTime, kCudaPageable,
                  kCudaPinnedVariableTime);

std::int64_t least_scratch(Operation operation, std::int64_t rows, const Route& route) {
  const ec::Timing timing = route.constant_time ? ec::Timing::constant : ec::Timing::variable;
  return ec::scratch_need({&definition_of(operation), route.operands, route.compute, timing}, rows)
      .least;
}

TEST_P(EcMemory, StaysWithinTheCallersWorkspace) {
  const std::int64_t advised =
      ec::workspace_size(3973, route().operands, {.devices = {route().compute}});
  for (const Operation operation : kOperations) {
    for (const int rows : {100, 3973}) {
      const Example example = mixed_example(operation).resized(rows);
      const std::int64_t least = least_scratch(operation, rows, route());
      for (const std::int64_t size : {advised, least, (least + advised) / 2}) {
        GuardedBuffer workspace(size, route().compute);
        Call call(example.batch, route());
        call.run({workspace.data(), size, route().compute});
        call.expect(example.expected);
        EXPECT_EQ(std::ssize(workspace.read()), size);  // Reading checks the guards.
      }
    }
  }
}

TEST_P(EcMemory, RefusesAWorkspaceThatIsTooSmall) {
  const Example& example = mixed_example(Operation::multiply);
  Buffer workspace(16, route().compute);
  EXPECT_THAT([&] { Call(example.batch, route()).run(workspace); },
              fails_with("multiply: workspace has 16 bytes, but the call needs"));
}

TEST_P(EcMemory, LeavesNoWordOfAScalarInTheWorkspace) {
  const Bytes scalar = to_bytes(random_numbers(1, 20));
  const ec::Uint256 k = ec::load_big_endian(scalar.data());
  std::vector<ec::Word> secrets;
  for (const ec::Uint256& spelling : {k, ec::reverse_bytes(k), ec::to_signed_bits(k)}) {
    secrets.insert(secrets.end(), spelling.begin(), spelling.end());
  }
  for (const Operation operation : kOperations) {
    const Bytes point = operation == Operation::public_keys ? Bytes{} : points_of({7}, kFormats[0]);
    const Example example = Example({operation, scalar, point}).resized(500);
    Call call(example.batch, route());
    const std::int64_t size = ec::workspace_size(500, route().operands, call.options);
    GuardedBuffer workspace(size, route().compute);
    call.run({workspace.data(), size, route().compute});
    call.expect(example.expected);
    const std::vector<ec::Word> left = workspace.read<ec::Word>();
    EXPECT_TRUE(std::ranges::find_first_of(left, secrets) == left.end())
        << definition_of(operation).name;
  }
}

TEST_P(EcMemory, RunsWithinTheTightestCap) {
  for (const Operation operation : kOperations) {
    const Example example = mixed_example(operation).resized(3973);
    const bool has_table = operation != Operation::multiply && !route().constant_time;
    const std::int64_t tightest =
        least_scratch(operation, 3973, route()) + (has_table ? table_size(4) : 0);
    for (const std::int64_t cap : {tightest, tightest + 100'000}) {
      check(example, kFormats[0], {.max_memory = cap});
    }
    EXPECT_THAT([&] { check(example, kFormats[0], {.max_memory = tightest - 1}); },
                fails_with("max_memory is " + std::to_string(tightest - 1) + " bytes, but"));
  }
}

TEST_P(EcMemory, BuildsTheWindowThatACallAsksFor) {
  for (const int window : {4, 8, 13}) {
    check(mixed_example(Operation::tweak_add), kFormats[0], {.window = window});
  }
}

TEST_P(EcMemory, SizesATableByItsRowsAndItsCap) {
  const Device device = route().compute;
  const ec::KeyTable small(device, 1);
  EXPECT_EQ(small.devices(), std::vector{device});
  EXPECT_EQ(small.size(), table_size(small.window()));
  EXPECT_GT(ec::KeyTable(device, 100'000).window(), small.window());

  const std::int64_t cap =
      least_scratch(Operation::tweak_add, 1 << 30,
                    {.name = "host", .compute = device, .constant_time = false}) +
      (1 << 20);
  const ec::KeyTable capped(device, 1 << 30, {.max_memory = cap});
  EXPECT_LE(capped.size(), 1 << 20);
  const Example& example = mixed_example(Operation::tweak_add);
  Call call(example.batch, route());
  call.options.table = &capped;
  call.options.devices.clear();  // The table's device then computes.
  call.run();
  call.expect(example.expected);
}

TEST_P(EcMemory, BuildsATableOnceAndOnlyForACallThatReadsIt) {
  const Example example = mixed_example(Operation::tweak_add).resized(100);
  core::settings().debug_log = true;
  testing::internal::CaptureStderr();
  const ec::KeyTable table(route().compute, 1, {.window = 13});
  for (int round = 0; round < 2; ++round) {
    Call call(example.batch, route());
    call.options.table = &table;
    call.run();
    call.expect(example.expected);
  }
  const std::string log = testing::internal::GetCapturedStderr();
  core::settings().debug_log = false;
  const std::string line = "building a table on " + to_string(route().compute) + ": window 13";
  EXPECT_EQ(log.find(line) == std::string::npos, route().constant_time) << log;
  EXPECT_EQ(log.find(line), log.rfind(line)) << log;
}

TEST_P(EcMemory, ServesSeveralThreadsAtOnce) {
  const ec::KeyTable table(route().compute, 1000);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 6; ++i) {
    const Example example = mixed_example(kOperations[i % 3]).resized(300 + i);
    threads.emplace_back([example, table, shares_table = i < 3] {
      const Stream stream(route().compute);
      for (int round = 0; round < 3; ++round) {
        Call call(example.batch, route());
        if (shares_table) call.options.table = &table;
        call.run({}, stream);
        stream.synchronize();
        call.expect(example.expected);
      }
    });
  }
}

}  // namespace
}  // namespace griffin::test
