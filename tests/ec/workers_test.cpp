// One call shared by several devices.
#include <cstdlib>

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
  static constexpr const char* kFailingWorker = "GRIFFIN_TEST_FAILING_WORKER";

  void SetUp() override { skip_without(devices().front()); }
  void TearDown() override { unsetenv(kFailingWorker); }

  static const std::vector<Device>& devices() { return GetParam().devices; }

  /// Compares the results, and returns what each worker did.
  static std::vector<ec::WorkerStats> check(const Example& example,
                                            const ec::KeyTable* table = nullptr) {
    Call call(example.batch, kCpu);
    ec::Stats stats;
    call.options = {.table = table, .stats = &stats};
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
  for (const ec::Operation operation : kOperations) {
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
  EXPECT_EQ(check(mixed_example(ec::Operation::tweak_add).resized(rows), &table).size(),
            devices().size());
}

TEST_P(EcWorkers, FinishTheChunksOfOneThatFails) {
  const Example example = mixed_example(ec::Operation::public_keys).resized(3973);
  for (std::size_t failing = 0; failing < devices().size(); ++failing) {
    setenv(kFailingWorker, std::to_string(failing).c_str(), 1);
    testing::internal::CaptureStderr();
    const std::vector<ec::WorkerStats> workers = check(example);
    EXPECT_THAT(testing::internal::GetCapturedStderr(),
                HasSubstr("warning: worker " + std::to_string(failing) + " (" +
                          to_string(devices()[failing]) + ") failed"));
    for (std::size_t worker = 0; worker < workers.size(); ++worker) {
      EXPECT_EQ(workers[worker].failed, worker == failing);
    }
  }
}

TEST_P(EcWorkers, TakeNoWorkspaceOrStream) {
  Call call(mixed_example(ec::Operation::public_keys).batch, kCpu);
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

}  // namespace
}  // namespace griffin::test
