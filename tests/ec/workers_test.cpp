// One call shared by several devices.
#include <atomic>

#include "ec/run/call.h"
#include "ec/support/call.h"

namespace griffin::test {
namespace {

using testing::HasSubstr;

struct Team {
  const char* name;
  std::vector<Device> devices;

  friend void PrintTo(const Team& team, std::ostream* out) { *out << team.name; }
};

class EcWorkers : public testing::TestWithParam<Team> {
 protected:
  void SetUp() override { skip_without(devices().front()); }

  static const std::vector<Device>& devices() { return GetParam().devices; }

  /// Compares the results, and returns what each worker did.
  static std::vector<ec::WorkerStats> check(const Example& example,
                                            const ec::KeyTable* table = nullptr,
                                            bool constant_time = true) {
    Call call(example.batch, kCpu);
    ec::Stats stats;
    call.options = {.constant_time = constant_time, .table = table, .stats = &stats};
    if (table == nullptr) call.options.devices = devices();
    call.run();
    call.expect(example.expected);
    std::int64_t rows = 0;
    for (const ec::WorkerStats& worker : stats.workers) rows += worker.rows;
    EXPECT_EQ(rows, example.batch.rows());
    return stats.workers;
  }
};

TEST_P(EcWorkers, KeepTheInputsOrder) {
  for (const Operation operation : kOperations) {
    for (const int rows : {0, 1, 2}) check(mixed_example(operation).resized(rows));
    for (const ec::WorkerStats& worker : check(mixed_example(operation).resized(3973))) {
      EXPECT_GT(worker.rows, 0);
    }
  }
}

TEST_P(EcWorkers, ShareATableOnALargeBatch) {
  const std::int64_t rows = devices().front().is_cuda() ? 5'000'001 : 100'001;
  const ec::KeyTable table(devices(), rows);
  EXPECT_EQ(table.devices(), devices());
  const Example example = mixed_example(Operation::tweak_add).resized(rows);
  for (const bool constant_time : {true, false}) {
    EXPECT_EQ(check(example, &table, constant_time).size(), devices().size());
  }
}

/// How many more workers start before the faulty one.
std::atomic<int> sound_workers = 0;

/// The faulty worker gives every row the first one's key.
void steps_with_a_fault(const ec::Job& job, const ec::Context& context) {
  thread_local const bool is_faulty = sound_workers-- == 0;
  ec::Job misread = job;
  misread.list.front().is_shared = is_faulty;
  ec::kPublicKeys.steps(misread, context);
}

TEST_P(EcWorkers, RedoTheChunksOfOneThatComputesWrongly) {
  constexpr std::int64_t kRows = 3973;
  const Example example = mixed_example(Operation::public_keys).resized(kRows);
  ec::Operation faulty = ec::kPublicKeys;
  faulty.steps = steps_with_a_fault;
  for (int before = 0; before < std::ssize(devices()); ++before) {
    sound_workers = before;
    Call call(example.batch, kCpu);
    ec::Stats stats;
    testing::internal::CaptureStderr();
    ec::call(
        faulty,
        {call.scalars.view({kRows, 32}), call.out.view({kRows, 33}), call.status.view({kRows})},
        {.devices = devices(), .verify = ec::Verify::all, .stats = &stats});
    const std::string warnings = testing::internal::GetCapturedStderr();
    call.expect(example.expected);
    ASSERT_EQ(std::ranges::count(stats.workers, true, &ec::WorkerStats::failed), 1);
    const auto failed =
        std::ranges::find_if(stats.workers, &ec::WorkerStats::failed) - stats.workers.begin();
    EXPECT_EQ(stats.workers[failed].rows, 0);
    EXPECT_THAT(warnings, HasSubstr("warning: worker " + std::to_string(failed) + " (" +
                                    to_string(devices()[failed]) + ") failed"));
  }
}

TEST_P(EcWorkers, TakeNoWorkspaceOrStream) {
  Call call(mixed_example(Operation::public_keys).batch, kCpu);
  call.options.devices = devices();
  EXPECT_EQ(ec::workspace_size(1000, Device::cpu(), call.options), 0);
  Buffer workspace(1 << 20);
  EXPECT_THAT([&] { call.run(workspace); }, fails_with("a workspace belongs to one device, but"));
  EXPECT_THAT([&] { call.run({}, &workspace); }, fails_with("a stream belongs to one device, but"));
}

INSTANTIATE_TEST_SUITE_P(, EcWorkers,
                         testing::Values(Team{"three_cpus",
                                              {Device::cpu(), Device::cpu(), Device::cpu()}},
                                         Team{"cuda_twice", {Device::cuda(), Device::cuda()}},
                                         Team{"cuda_and_cpu", {Device::cuda(), Device::cpu()}}),
                         testing::PrintToStringParamName());

using CudaEcWorkers = CudaTest;

TEST_F(CudaEcWorkers, ADeviceWithNoRoomForATableIsLeftOut) {
  // A block of GPU threads needs more scratch than this, and the CPU far less.
  const ec::TableOptions tight{.max_memory = ec::table_size(ec::kNarrowestWindow) + 4096};
  testing::internal::CaptureStderr();
  const ec::KeyTable table({Device::cuda(), Device::cpu()}, 100, tight);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("warning: cuda:0 failed"));
  EXPECT_EQ(table.devices(), std::vector{Device::cpu()});
  EXPECT_THAT(
      [&] {
        ec::KeyTable({Device::cuda(), Device::cuda()}, 100, tight);
      },
      fails_with("max_memory is"));
}

}  // namespace
}  // namespace griffin::test
